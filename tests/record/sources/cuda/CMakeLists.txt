if(NOT TARGET gpurec_cuda)
  return()
endif()

# For the sanitizers: the end-to-end tests have the rest. Linked ahead of the driver, the hooks are
# as good as preloaded.
if(TARGET gpurec_cuda_hooks AND (GPUREC_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL Release))
  gpurec_sources(engine ${record}/sources/cuda/stamps)
  foreach(file api_table driver memory places scratch torch_profiler)
    list(APPEND engine ${record}/sources/cuda/${file}.cpp)
  endforeach()
  gpurec_test(stamps_tests SOURCES ${engine} ${record}/recorder/loaded.cpp stamps_test.cpp
              USES gpurec_cuda_hooks stand_in_cuda gpurec gpurec_sources dependency::cuda_headers)
endif()
if(GPUREC_SANITIZE)
  return()
endif()

set(newest ${PROJECT_SOURCE_DIR}/build/deps/cuda-newest/nvidia/cu13/include)
gpurec_test(cuda_tests
  SOURCES api_table_test.cpp cupti_search_test.cpp ${record}/sources/cuda/api_table.cpp
          ${record}/sources/common/cupti_search.cpp
  USES dependency::cuda_headers)
target_compile_definitions(cuda_tests PRIVATE GPUREC_NEWEST_CALLS="${newest}/cupti_driver_cbid.h")

include_directories(${PROJECT_SOURCE_DIR}/src)

set(cuda12 ${PROJECT_SOURCE_DIR}/build/deps/cuda-12/nvidia)
add_library(cuda12_layout OBJECT cuda12_layout.cpp)
target_include_directories(cuda12_layout SYSTEM PRIVATE ${cuda12}/cuda_cupti/include
                           ${cuda12}/cuda_runtime/include ${cuda12}/cuda_nvcc/include)

add_library(cuda_newest_layout OBJECT cuda_newest_layout.cpp)
target_include_directories(cuda_newest_layout SYSTEM PRIVATE ${newest})
