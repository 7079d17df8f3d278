gpurec_layer(launch USES gpurec_probe)
