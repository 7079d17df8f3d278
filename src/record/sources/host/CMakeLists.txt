gpurec_source(IN PROGRAM)
