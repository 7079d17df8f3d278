if(TARGET dependency::cuda_headers)
  gpurec_source(IN LIBRARY USES gpurec_counters dependency::cuda_headers)
  target_sources(gpurec_cuda PRIVATE ../../recorder/loaded.cpp)  # That of libgpurec.so is hidden.
endif()
