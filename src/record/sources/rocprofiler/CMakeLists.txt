find_path(GPUREC_ROCPROFILER_INCLUDE_DIR rocprofiler-sdk/external_correlation.h PATH_SUFFIXES include
          HINTS ${PROJECT_SOURCE_DIR}/build/deps/rocprofiler ENV ROCM_PATH PATHS /opt/rocm)
if(GPUREC_ROCPROFILER_INCLUDE_DIR)
  file(STRINGS ${GPUREC_ROCPROFILER_INCLUDE_DIR}/rocprofiler-sdk/version.h of_rocm_7
       REGEX "define ROCPROFILER_VERSION_MAJOR +1$")
endif()
if(NOT of_rocm_7 OR NOT TARGET dependency::rocr_headers)
  gpurec_skip("the rocprofiler-sdk backend" "it needs ROCr's headers and those of rocprofiler-sdk 1; \
run scripts/setup with access to PyPI, or set GPUREC_ROCPROFILER_INCLUDE_DIR")
  return()
endif()

add_library(dependency::rocprofiler_headers INTERFACE IMPORTED GLOBAL)
target_include_directories(dependency::rocprofiler_headers INTERFACE ${GPUREC_ROCPROFILER_INCLUDE_DIR})
target_compile_definitions(dependency::rocprofiler_headers INTERFACE __HIP_PLATFORM_AMD__)
target_link_libraries(dependency::rocprofiler_headers INTERFACE dependency::rocr_headers)
gpurec_source(IN LIBRARY BUT gate/gate.cpp USES dependency::rocprofiler_headers)

# It is loaded into every program that uses ROCm, with its symbols global, so it needs nothing.
add_library(gpurec_rocprofiler_gate MODULE gate/gate.cpp)
target_link_libraries(gpurec_rocprofiler_gate PRIVATE gpurec_base)
gpurec_make_guest(gpurec_rocprofiler_gate gate/exports.map)
install(TARGETS gpurec_rocprofiler_gate LIBRARY DESTINATION lib/gpurec)
