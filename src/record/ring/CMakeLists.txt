gpurec_layer(ring USES gpurec_base)
