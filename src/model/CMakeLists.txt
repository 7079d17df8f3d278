gpurec_layer(model USES gpurec_format dependency::iberty)
