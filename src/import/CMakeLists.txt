gpurec_import(zlib HEADER zlib.h LIBRARY z)
gpurec_layer(import USES gpurec_model)
target_link_libraries(gpurec_import PRIVATE dependency::sqlite dependency::zlib)

# As one unit it builds in a third of the time. The linter needs the files apart, in the plain build.
if(GPUREC_SANITIZE)
  set_target_properties(gpurec_import PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
