gpurec_test(analysis_tests)
