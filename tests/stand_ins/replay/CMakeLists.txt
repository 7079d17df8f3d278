set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-O0)
link_libraries(dependency::cuda_headers ${CMAKE_DL_LIBS})

# The members of every driver call's parameters, from CUPTI's own header.
file(STRINGS ${GPUREC_CUDA_INCLUDE_DIR}/generated_cuda_meta.h lines REGEX "^typedef struct|^ ")
foreach(line IN LISTS lines)
  if(line MATCHES "^typedef struct (.*)_params_st")
    set(call ${CMAKE_MATCH_1})
  elseif(line MATCHES "([A-Za-z0-9_]+);$")
    string(APPEND fields "FIELD(CUPTI_DRIVER_TRACE_CBID_${call}, ${call}_params, ${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT fields.inc CONTENT "${fields}")

# player_library(name library version header pattern error sources...)
# Every function that `header` names is there, and answers `error` unless the sources define it.
function(player_library name library version headers pattern error)
  list(TRANSFORM headers PREPEND ${GPUREC_CUDA_INCLUDE_DIR}/)
  foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "${pattern}[A-Z][A-Za-z0-9_]+" found "${text}")
    list(APPEND functions ${found})
  endforeach()
  list(REMOVE_DUPLICATES functions)
  list(TRANSFORM functions REPLACE "^[A-Z]+[_ ](.*)" "[[gnu::weak, gnu::alias(\"Refuse\")]] int \\1()")
  list(JOIN functions ";\n" aliases)
  file(CONFIGURE OUTPUT ${name}_rest.cpp
       CONTENT "// NOLINTBEGIN\nextern \"C\" {\nstatic int Refuse() { return ${error}; }\n${aliases};\n}\n// NOLINTEND\n")
  add_library(${name} SHARED ${name}.cpp ${CMAKE_CURRENT_BINARY_DIR}/${name}_rest.cpp)
  # Clang does not take an alias for a use.
  set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/${name}_rest.cpp PROPERTY COMPILE_OPTIONS -Wno-unused-function)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version})
endfunction()

player_library(player_driver cuda 1 cupti_driver_cbid.h "CBID_cu" 801)
player_library(player_cupti cupti 13 "cupti_activity.h;cupti_callbacks.h;cupti_result.h;cupti_version.h"
               "CUPTIAPI cupti" 27)
target_link_libraries(player_cupti PRIVATE player_driver)
add_executable(play play.cpp)
target_link_libraries(play PRIVATE player_driver)
install(TARGETS play player_driver player_cupti RUNTIME DESTINATION player COMPONENT kit EXCLUDE_FROM_ALL
        LIBRARY DESTINATION player COMPONENT kit EXCLUDE_FROM_ALL NAMELINK_SKIP)

# These are linked to the player's libraries only for their names, and run with the real ones.
add_library(capture SHARED capture.cpp capture_answers.cpp capture_nvtx.cpp)
target_include_directories(capture PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(capture PUBLIC player_driver player_cupti)
add_executable(cases cases.cpp)
target_link_libraries(cases PRIVATE capture)
install(TARGETS capture cases DESTINATION capture COMPONENT kit EXCLUDE_FROM_ALL)
