gpurec_layer(export USES gpurec_model dependency::protozero dependency::sqlite)
