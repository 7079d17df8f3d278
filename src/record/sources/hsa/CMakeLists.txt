find_path(GPUREC_ROCR_INCLUDE_DIR hsa_ven_amd_pc_sampling.h PATH_SUFFIXES include/hsa
          HINTS ${PROJECT_SOURCE_DIR}/build/deps/rocr ENV ROCM_PATH PATHS /opt/rocm)
if(GPUREC_ROCR_INCLUDE_DIR)
  add_library(dependency::rocr_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(dependency::rocr_headers INTERFACE ${GPUREC_ROCR_INCLUDE_DIR})
  # Without it, the headers look for each other where they lie in ROCr's source.
  target_compile_definitions(dependency::rocr_headers INTERFACE AMD_INTERNAL_BUILD)
  gpurec_source(IN LIBRARY USES gpurec_counters dependency::rocr_headers)
else()
  gpurec_skip("the HSA backend" "it needs the headers of ROCm 6.2 or later; install micromamba \
and run scripts/setup, or set GPUREC_ROCR_INCLUDE_DIR")
endif()
