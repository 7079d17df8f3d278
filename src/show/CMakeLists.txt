gpurec_sources(sources)
add_library(gpurec_report STATIC ${sources})
target_link_libraries(gpurec_report PUBLIC gpurec_export gpurec_view nlohmann_json::nlohmann_json)
target_compile_options(gpurec_report PUBLIC -O1)  # It only formats, and builds much sooner so.
gpurec_build_quickly(json_headers gpurec_report)
