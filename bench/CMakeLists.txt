if(GPUREC_SANITIZE)
  return()
endif()

find_package(benchmark REQUIRED)
add_executable(pipeline pipeline.cpp)
target_link_libraries(pipeline PRIVATE gpurec_test_support benchmark::benchmark_main)

find_library(GPUREC_CUPTI_LIBRARY libcupti.so.13 HINTS ${GPUREC_CUDA_INCLUDE_DIR}/../lib)
if(TARGET gpurec_cuda AND GPUREC_CUPTI_LIBRARY)
  add_library(bare_cupti MODULE gpu/bare_cupti.cpp)
  target_link_libraries(bare_cupti PRIVATE dependency::cuda_headers ${GPUREC_CUPTI_LIBRARY})
  gpurec_add_to_kit(bare_cupti)
endif()
