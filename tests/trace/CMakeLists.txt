gpurec_test(trace_tests)
