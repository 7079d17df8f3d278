# Objects, so that libgpurec.so keeps the entry points that nothing in it calls.
gpurec_sources(sources)
add_library(gpurec_recorder OBJECT ${sources})
target_link_libraries(gpurec_recorder PUBLIC gpurec_ring gpurec_sources)
gpurec_build_quickly(common_headers gpurec_recorder)
