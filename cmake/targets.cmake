# gpurec_sources(variable folders...) lists the C++ files in and below those, or the current one.
function(gpurec_sources variable)
  set(patterns ${ARGN})
  list(TRANSFORM patterns APPEND /*.cpp)
  if(NOT patterns)
    set(patterns *.cpp)
  endif()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Parsing these is most of the time that a file takes to compile or to lint.
set(GPUREC_COMMON_HEADERS <algorithm> <array> <atomic> <chrono> <cmath> <deque> <functional> <map>
    <memory> <mutex> <optional> <random> <ranges> <set> <span> <string> <thread> <unordered_map>
    <variant> <vector> <fmt/format.h>)

# gpurec_precompile(name HEADERS more... OPTIONS flags... USES targets...) defines a set of them.
function(gpurec_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;USES")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_precompile_headers(${name} PRIVATE ${GPUREC_COMMON_HEADERS} ${arg_HEADERS})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${name} PRIVATE dependency::fmt ${arg_USES})
  gpurec_keep_out_of_cache(${name})
endfunction()

# gpurec_build_quickly(name targets...) builds them with that set, and each as one unit.
function(gpurec_build_quickly name)
  set_property(GLOBAL APPEND PROPERTY GPUREC_UNITS ${ARGN})
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${name})
    target_compile_options(${target} PRIVATE -fPIC)  # As the headers were, in a program too.
  endforeach()
endfunction()

# Once every target has all its files. CMake's own units name them by absolute paths, so no other
# checkout would find those in the cache.
function(gpurec_make_units)
  get_property(targets GLOBAL PROPERTY GPUREC_UNITS)
  foreach(target ${targets})
    get_target_property(files ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    set(unit ${PROJECT_BINARY_DIR}/units/${target}.cpp)
    set(compiled ${unit})
    set(text "")
    foreach(file ${files})
      cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${folder} NORMALIZE)
      get_source_file_property(apart ${file} TARGET_DIRECTORY ${target} SKIP_UNITY_BUILD_INCLUSION)
      if(apart)
        list(APPEND compiled ${file})
      else()
        cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(APPEND text "#include \"${file}\"\n")
      endif()
    endforeach()
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text}")
    set_property(TARGET ${target} PROPERTY SOURCES ${compiled})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  endforeach()
endfunction()

# For code whose speed hardly matters.
set(GPUREC_LIGHTLY $<$<CONFIG:Release>:-O1>)

gpurec_precompile(common_headers)
gpurec_precompile(json_headers HEADERS <nlohmann/json.hpp> OPTIONS ${GPUREC_LIGHTLY}
                  USES nlohmann_json::nlohmann_json)

# gpurec_layer(name FOLDERS folders... USES targets...) makes the static library gpurec_<name>.
function(gpurec_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES")
  gpurec_sources(sources ${arg_FOLDERS})
  add_library(gpurec_${name} STATIC ${sources})
  target_link_libraries(gpurec_${name} PUBLIC ${arg_USES})
  gpurec_build_quickly(common_headers gpurec_${name})
endfunction()

# Makes a library fit to be loaded into any program: it exports only what `exports` lists, carries
# its own C++ runtime, and stays loaded for its threads and exit handlers.
function(gpurec_make_guest target exports)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${map} LINKER:-z,nodelete)
  if(NOT GPUREC_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
  endif()
endfunction()

# The kit holds what the end-to-end tests and the GPU benchmark run. It is never shipped.
function(gpurec_add_to_kit)
  install(TARGETS ${ARGN} DESTINATION . COMPONENT kit EXCLUDE_FROM_ALL)
endfunction()
