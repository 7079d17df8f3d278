# Both libraries are loaded at run time: NVML if it is there, and elfutils from the install.
gpurec_import(dw HEADER elfutils/libdwfl.h)
gpurec_layer(probe USES gpurec_collector dependency::dw)
if(TARGET dependency::cuda_headers AND EXISTS ${GPUREC_CUDA_INCLUDE_DIR}/nvml.h)
  target_link_libraries(gpurec_probe PRIVATE dependency::cuda_headers)
endif()
include(${PROJECT_SOURCE_DIR}/cmake/elfutils.cmake)
