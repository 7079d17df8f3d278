gpurec_import(md HEADER md5.h LIBRARY md)
gpurec_import(zlib HEADER zlib.h LIBRARY z)

gpurec_layer(model FOLDERS model replay
             USES gpurec_format dependency::iberty dependency::md dependency::zlib)

gpurec_layer(files FOLDERS files USES gpurec_collector gpurec_model)
target_link_libraries(gpurec_files PRIVATE dependency::sqlite)
# Its loop inlines all that it sees. With the whole parser in sight, that takes many minutes.
set_source_files_properties(files/chrome/chrome_event.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
