gpurec_layer(analysis USES gpurec_model)
