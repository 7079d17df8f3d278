set(CMAKE_CXX_VISIBILITY_PRESET default)

# gpurec_stand_in(name library version folder SOURCES files... USES targets...)
function(gpurec_stand_in name library version folder)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "" "SOURCES;USES")
  add_library(${name} SHARED ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
  install(TARGETS ${name} LIBRARY DESTINATION ${folder} COMPONENT kit EXCLUDE_FROM_ALL NAMELINK_SKIP)
endfunction()

if(TARGET gpurec_cuda)
  gpurec_stand_in(stand_in_cuda cuda 1 driver
                  SOURCES cuda/driver.cpp cuda/events.cpp cuda/graphs.cpp cuda/memory.cpp
                          cuda/stamps.cpp
                  USES dependency::cuda_headers ${CMAKE_DL_LIBS})
  target_link_options(stand_in_cuda PRIVATE LINKER:-Bsymbolic-functions)  # As the driver is.
endif()
if(TARGET gpurec_hsa AND NOT GPUREC_SANITIZE MATCHES address)
  add_subdirectory(kfd)
endif()
if(GPUREC_SANITIZE)
  return()
endif()

if(TARGET gpurec_cuda)
  gpurec_stand_in(stand_in_cupti cupti 13 cupti SOURCES cuda/cupti.cpp
                  USES dependency::cuda_headers stand_in_cuda)
  gpurec_stand_in(stand_in_metrics cupti 13 metrics/lib SOURCES cuda/metrics.cpp
                  USES dependency::cuda_headers)
  gpurec_stand_in(stand_in_nvml nvidia-ml 1 nvml SOURCES nvml.cpp
                  USES dependency::cuda_headers)

  # One library binds its calls late, and the other at once and in pages that are then read-only.
  add_library(c10 SHARED torch/core.cpp)
  add_library(torch_callers OBJECT torch/callers.cpp)
  target_link_libraries(torch_callers PUBLIC c10 stand_in_cuda dependency::cuda_headers)
  foreach(library torch_python c10_cuda)
    add_library(${library} MODULE)
    target_link_libraries(${library} PRIVATE torch_callers)
    set_target_properties(${library} PROPERTIES INSTALL_RPATH "$ORIGIN")
  endforeach()
  target_link_options(c10_cuda PRIVATE LINKER:-z,now LINKER:-z,relro)
  install(TARGETS c10 c10_cuda torch_python LIBRARY DESTINATION torch COMPONENT kit EXCLUDE_FROM_ALL)
  gpurec_stand_in(stand_in_torch_runtime torch_runtime 1 torch_runtime
                  SOURCES torch/runtime.cpp USES dependency::cuda_headers stand_in_cuda)

  add_subdirectory(kineto)
  add_subdirectory(nccl)
  add_subdirectory(replay)
endif()

if(TARGET gpurec_opencl)
  gpurec_stand_in(stand_in_loader OpenCL 1 loader SOURCES opencl_loader.cpp
                  USES dependency::opencl_headers)
endif()

if(TARGET gpurec_rocprofiler AND TARGET mock_kfd)
  add_subdirectory(rocprofiler)
endif()
