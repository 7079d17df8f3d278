gpurec_test(base_tests)
