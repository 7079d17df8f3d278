gpurec_import(zlib HEADER zlib.h LIBRARY z)
gpurec_layer(import USES gpurec_model)
target_link_libraries(gpurec_import PRIVATE dependency::sqlite dependency::zlib)
