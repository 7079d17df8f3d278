gpurec_sources(sources)
add_executable(gpurec_cli ${sources})
target_link_libraries(gpurec_cli PRIVATE gpurec_launch gpurec_report CLI11::CLI11)
set_target_properties(gpurec_cli PROPERTIES OUTPUT_NAME gpurec INSTALL_RPATH "$ORIGIN/../lib/gpurec")
install(TARGETS gpurec_cli RUNTIME DESTINATION bin)
gpurec_build_quickly(json_headers gpurec_cli)
set_target_properties(gpurec_cli PROPERTIES UNITY_BUILD OFF)  # Verbs name their parts alike.
