gpurec_import(event_core HEADER event2/event.h LIBRARY event_core)
gpurec_import(event_http HEADER event2/http.h LIBRARY event_extra)
find_program(GPUREC_ESBUILD esbuild REQUIRED)

gpurec_layer(view USES gpurec_analysis gpurec_files dependency::event_http dependency::event_core)

set(web ${PROJECT_SOURCE_DIR}/web)
set(assets ${CMAKE_CURRENT_BINARY_DIR}/web_assets.h)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/*.js ${web}/*.css)
add_custom_command(OUTPUT ${assets} DEPENDS ${web_sources} ${web}/embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${GPUREC_ESBUILD} -DOUTPUT=${assets} -P ${web}/embed.cmake)
add_custom_target(web_assets DEPENDS ${assets})
add_dependencies(gpurec_view web_assets)
target_include_directories(gpurec_view SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
