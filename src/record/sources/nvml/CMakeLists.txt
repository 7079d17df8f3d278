if(TARGET dependency::cuda_headers AND EXISTS ${GPUREC_CUDA_INCLUDE_DIR}/nvml.h)
  set(headers dependency::cuda_headers)
endif()
gpurec_source(IN COLLECTOR USES ${headers})
