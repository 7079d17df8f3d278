gpurec_import(md HEADER md5.h LIBRARY md)
gpurec_import(zlib HEADER zlib.h LIBRARY z)
gpurec_layer(model USES gpurec_format dependency::iberty dependency::md dependency::zlib)
