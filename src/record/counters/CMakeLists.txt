gpurec_layer(counters USES gpurec_base)
