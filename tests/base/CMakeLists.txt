gpurec_test(base_tests)
configure_file(quantities.tsv . COPYONLY)  # To where the tests run.
