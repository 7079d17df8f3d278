gpurec_import(zlib HEADER zlib.h LIBRARY z)
gpurec_layer(import USES gpurec_model)
target_link_libraries(gpurec_import PRIVATE dependency::sqlite dependency::protozero dependency::zlib)

# Its loop inlines all that it sees. With the whole parser in sight, that takes many minutes.
set_source_files_properties(chrome_event.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
