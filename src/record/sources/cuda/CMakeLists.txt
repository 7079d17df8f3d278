if(NOT TARGET dependency::cuda_headers)
  return()
endif()
gpurec_source(IN LIBRARY BUT hooks/hooks.cpp USES gpurec_counters gpurec_ring dependency::cuda_headers)
target_sources(gpurec_cuda PRIVATE ../../recorder/loaded.cpp)  # That of libgpurec.so is hidden.

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(gpurec_cuda_hooks SHARED hooks/hooks.cpp)
  target_include_directories(gpurec_cuda_hooks PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(gpurec_cuda_hooks PRIVATE ${CMAKE_DL_LIBS})
  # A sanitizer calls dlsym before it is ready for instrumented code.
  target_compile_options(gpurec_cuda_hooks PRIVATE -fno-exceptions -fno-sanitize=thread,address)
  gpurec_make_guest(gpurec_cuda_hooks hooks/exports.map)
  install(TARGETS gpurec_cuda_hooks LIBRARY DESTINATION lib/gpurec)
endif()
