find_path(GPUREC_ROCR_INCLUDE_DIR hsa_ven_amd_pc_sampling.h PATH_SUFFIXES include/hsa
          HINTS ${PROJECT_SOURCE_DIR}/build/deps/rocr ENV ROCM_PATH PATHS /opt/rocm)
if(GPUREC_ROCR_INCLUDE_DIR)
  add_library(dependency::rocr_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(dependency::rocr_headers INTERFACE ${GPUREC_ROCR_INCLUDE_DIR})
  # Without it, the headers look for each other where they lie in ROCr's source.
  target_compile_definitions(dependency::rocr_headers INTERFACE AMD_INTERNAL_BUILD)
  gpurec_source(IN LIBRARY BUT preload/preload.cpp USES gpurec_counters dependency::rocr_headers)

  add_library(gpurec_hsa_preload MODULE preload/preload.cpp)
  target_link_libraries(gpurec_hsa_preload PRIVATE ${CMAKE_DL_LIBS})
  target_compile_options(gpurec_hsa_preload PRIVATE -fno-exceptions)
  gpurec_make_guest(gpurec_hsa_preload preload/exports.map)
  install(TARGETS gpurec_hsa_preload LIBRARY DESTINATION lib/gpurec)
else()
  gpurec_skip("the HSA backend" "it needs the headers of ROCm 6.2 or later; install micromamba \
and run scripts/setup, or set GPUREC_ROCR_INCLUDE_DIR")
endif()
