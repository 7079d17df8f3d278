gpurec_fuzzer(reader_fuzzer -max_total_time=30)

# libFuzzer adds what it finds to the first folder.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus)
gpurec_fuzzer(import_fuzzer -max_total_time=15 -timeout=10 corpus
              ${PROJECT_SOURCE_DIR}/tests/read/files/samples)
