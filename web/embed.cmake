# Bundles each page's script and style with ESBUILD, and writes them to OUTPUT as C++ strings.

set(header "#pragma once\n#include <string_view>\n")
function(embed name entry)
  execute_process(COMMAND ${ESBUILD} ${entry} --bundle --minify --log-level=warning
                  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} OUTPUT_VARIABLE text
                  COMMAND_ERROR_IS_FATAL ANY)
  set(header "${header}constexpr std::string_view ${name} = R\"gpurec(${text})gpurec\";\n" PARENT_SCOPE)
endfunction()

embed(kViewerJs viewer/main.js)
embed(kViewerCss viewer/style.css)
embed(kReportJs report/main.js)
embed(kReportCss report/style.css)
file(WRITE ${OUTPUT} "${header}")
