if(TARGET dependency::opencl_headers)
  gpurec_source(IN LIBRARY USES dependency::opencl_headers)
endif()
