gpurec_test(read_tests)
