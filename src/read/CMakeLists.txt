gpurec_layer(source USES gpurec_collector gpurec_import)
