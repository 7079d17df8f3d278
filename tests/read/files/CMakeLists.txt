if(GPUREC_SANITIZE STREQUAL thread)
  return()
endif()

gpurec_test(import_tests SOURCES parsing_test.cpp reading_test.cpp)

# Known to every build, so that it is linted. Only clang can link it.
add_executable(import_fuzzer EXCLUDE_FROM_ALL ../fuzz/import_fuzzer.cpp)
target_link_libraries(import_fuzzer PRIVATE gpurec_test_support dependency::sqlite)
if(GPUREC_SANITIZE MATCHES fuzzer)
  add_dependencies(unit import_fuzzer)
  target_link_options(import_fuzzer PRIVATE -fsanitize=fuzzer)
  # libFuzzer adds what it finds to the first folder.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus)
  add_test(NAME import_fuzzer COMMAND import_fuzzer -max_total_time=15 -malloc_limit_mb=256
           -timeout=10 corpus ${CMAKE_CURRENT_SOURCE_DIR}/samples)
endif()
