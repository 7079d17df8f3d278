gpurec_import(protozero HEADER protozero/pbf_writer.hpp)
gpurec_layer(export USES gpurec_model dependency::protozero dependency::sqlite)
