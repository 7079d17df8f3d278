find_package(GTest REQUIRED)
gpurec_import(rapidcheck HEADER rapidcheck.h LIBRARY rapidcheck)
include(GoogleTest)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_custom_target(unit)  # All that ctest runs.

add_library(gpurec_test_support STATIC support/harness.cpp)
target_include_directories(gpurec_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gpurec_test_support PUBLIC gpurec_analysis gpurec_files)
gpurec_build_quickly(common_headers gpurec_test_support)
gpurec_precompile(test_headers HEADERS <gmock/gmock.h> OPTIONS -O0 USES GTest::gmock_main)

# gpurec_test(name [SOURCES files...] USES targets...) has by default all the folder's C++ files.
function(gpurec_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  if(NOT arg_SOURCES)
    gpurec_sources(arg_SOURCES)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE gpurec_test_support ${arg_USES} GTest::gmock_main
                        dependency::rapidcheck)
  target_compile_options(${name} PRIVATE -O0)  # They build in half the time.
  if(GPUREC_SANITIZE MATCHES fuzzer)  # No fuzzer runs this code.
    target_compile_options(${name} PRIVATE
      -fno-sanitize-coverage=indirect-calls,inline-8bit-counters,pc-table,stack-depth,trace-cmp)
  endif()
  gpurec_build_quickly(test_headers ${name})
  add_dependencies(unit ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endfunction()

# gpurec_fuzzer(name flags...) is known to every build, so that it is linted. Only clang can link it.
function(gpurec_fuzzer name)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${name} PRIVATE gpurec_test_support dependency::sqlite)
  if(GPUREC_SANITIZE MATCHES fuzzer)
    add_dependencies(unit ${name})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME ${name} COMMAND ${name} -malloc_limit_mb=256 ${ARGN})
    set_property(TEST ${name} PROPERTY COST 30)  # The longest tests start first.
  endif()
endfunction()

# These build the tests' device code.
find_program(GPUREC_CLANG clang++-22)
find_program(GPUREC_LLD ld.lld-22)

add_library(workload_script OBJECT workloads/script.cpp)

# The kit: programs that the end-to-end tests record. It is relocatable, like the install.
set(CMAKE_INSTALL_RPATH "$ORIGIN/../dist/lib")
add_subdirectory(stand_ins)
if(NOT GPUREC_SANITIZE)
  add_subdirectory(workloads)
endif()

add_subdirectory(record)
if(GPUREC_SANITIZE STREQUAL thread)  # The other tests of these folders are not about threads.
  gpurec_test(relay_tests SOURCES read/model/relay_test.cpp)
else()
  foreach(folder base trace read analysis show fuzz)
    add_subdirectory(${folder})
  endforeach()
endif()
