gpurec_sources(sources)
add_library(gpurec SHARED ${sources})
add_library(gpurec::gpurec ALIAS gpurec)
target_include_directories(gpurec PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:include>)
target_link_libraries(gpurec PRIVATE gpurec_recorder gpurec_counters gpurec_sources gpurec_collector)
gpurec_build_quickly(common_headers gpurec)
gpurec_make_guest(gpurec exports.map)
install(TARGETS gpurec EXPORT gpurec LIBRARY DESTINATION lib)
