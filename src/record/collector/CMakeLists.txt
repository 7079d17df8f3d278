gpurec_layer(collector USES gpurec_ring gpurec_format)
