gpurec_source(IN LIBRARY)
