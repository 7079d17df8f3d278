gpurec_sources(sources)
add_executable(gpurec_cli ${sources})
target_link_libraries(gpurec_cli PRIVATE gpurec_analysis gpurec_export gpurec_launch gpurec_source
                      $<TARGET_NAME_IF_EXISTS:gpurec_view> CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(gpurec_cli PROPERTIES OUTPUT_NAME gpurec INSTALL_RPATH "$ORIGIN/../lib/gpurec")
install(TARGETS gpurec_cli RUNTIME DESTINATION bin)
target_compile_options(gpurec_cli PRIVATE -O1)  # It only prints, and builds much sooner so.
gpurec_precompile(cli_headers HEADERS <nlohmann/json.hpp> OPTIONS -O1
                  USES nlohmann_json::nlohmann_json)
gpurec_build_quickly(cli_headers gpurec_cli)
set_target_properties(gpurec_cli PROPERTIES UNITY_BUILD OFF)  # Verbs name their parts alike.
