if(TARGET dependency::cuda_headers)
  gpurec_backend(cuda USES dependency::cuda_headers)
endif()

if(TARGET dependency::opencl_headers)
  gpurec_backend(opencl USES dependency::opencl_headers)
endif()
