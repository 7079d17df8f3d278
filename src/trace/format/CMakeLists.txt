gpurec_layer(format USES gpurec_base dependency::xxhash dependency::zstd)
