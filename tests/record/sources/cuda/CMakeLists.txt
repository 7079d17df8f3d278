if(NOT TARGET gpurec_cuda OR GPUREC_SANITIZE)
  return()
endif()

set(newest ${PROJECT_SOURCE_DIR}/build/deps/cuda-newest/nvidia/cu13/include)
gpurec_test(cuda_tests
  SOURCES api_table_test.cpp cupti_search_test.cpp ${record}/sources/cuda/api_table.cpp
          ${record}/sources/cuda/cupti/search.cpp
  USES dependency::cuda_headers)
target_compile_definitions(cuda_tests PRIVATE GPUREC_NEWEST_CALLS="${newest}/cupti_driver_cbid.h")

include_directories(${PROJECT_SOURCE_DIR}/src)

set(cuda12 ${PROJECT_SOURCE_DIR}/build/deps/cuda-12/nvidia)
add_library(cuda12_layout OBJECT cuda12_layout.cpp)
target_include_directories(cuda12_layout SYSTEM PRIVATE ${cuda12}/cuda_cupti/include
                           ${cuda12}/cuda_runtime/include ${cuda12}/cuda_nvcc/include)

add_library(cuda_newest_layout OBJECT cuda_newest_layout.cpp)
target_include_directories(cuda_newest_layout SYSTEM PRIVATE ${newest})
