# Both libraries are loaded at run time, if they are there.
gpurec_import(dw HEADER elfutils/libdwfl.h)
gpurec_layer(probe USES gpurec_collector dependency::dw)
if(TARGET dependency::cuda_headers AND EXISTS ${GPUREC_CUDA_INCLUDE_DIR}/nvml.h)
  target_link_libraries(gpurec_probe PRIVATE dependency::cuda_headers)
endif()
