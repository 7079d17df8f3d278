gpurec_layer(launch USES gpurec_collector gpurec_sources)
