# What each backend has a copy of. The rest is in libgpurec.so, once in a process.
set(support allocations.cpp device_clock.cpp sampler.cpp ticker.cpp)
add_library(gpurec_backend_support STATIC ${support})
target_link_libraries(gpurec_backend_support PUBLIC gpurec_base)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${support})
add_library(gpurec_recorder OBJECT ${sources})
target_link_libraries(gpurec_recorder PUBLIC gpurec_ring)
gpurec_build_quickly(common_headers gpurec_backend_support gpurec_recorder)
