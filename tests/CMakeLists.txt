find_package(GTest REQUIRED)
gpurec_import(rapidcheck HEADER rapidcheck.h LIBRARY rapidcheck)
include(GoogleTest)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_custom_target(unit)  # All that ctest runs.

add_library(gpurec_test_support STATIC support/harness.cpp)
target_include_directories(gpurec_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gpurec_test_support PUBLIC gpurec_analysis gpurec_source)
gpurec_build_quickly(common_headers gpurec_test_support)
gpurec_precompile(test_headers HEADERS <gmock/gmock.h> OPTIONS -O0 USES GTest::gmock_main)

# gpurec_test(name SOURCES files... USES targets...)
function(gpurec_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE gpurec_test_support ${arg_USES} GTest::gmock_main
                        dependency::rapidcheck)
  target_compile_options(${name} PRIVATE -O0)  # They build in half the time.
  if(GPUREC_SANITIZE MATCHES fuzzer)  # No fuzzer runs this code.
    target_compile_options(${name} PRIVATE
      -fno-sanitize-coverage=indirect-calls,inline-8bit-counters,pc-table,stack-depth,trace-cmp)
  endif()
  gpurec_build_quickly(test_headers ${name})
  add_dependencies(unit ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endfunction()

gpurec_test(threaded_tests SOURCES collector/collector_test.cpp ring/ring_test.cpp)
gpurec_test(sdk_tests
  SOURCES sdk/event_clock_test.cpp sdk/fake_device.cpp sdk/flood_test.cpp sdk/memory_test.cpp
          sdk/session_test.cpp sdk/stream_test.cpp ../src/sdk/event_clock.cpp
  USES gpurec gpurec_backend_support)

find_path(GPUREC_TRACY_INCLUDE_DIR tracy/TracyC.h
          HINTS ${PROJECT_SOURCE_DIR}/build/deps/tracy/include PATH_SUFFIXES tracy)
if(GPUREC_TRACY_INCLUDE_DIR)
  target_sources(sdk_tests PRIVATE sdk/tracy_test.cpp)
  target_include_directories(sdk_tests SYSTEM PRIVATE ${GPUREC_TRACY_INCLUDE_DIR})
  set_property(SOURCE sdk/tracy_test.cpp PROPERTY COMPILE_DEFINITIONS TRACY_ENABLE)
else()
  gpurec_skip("the tests of the Tracy adapter" "they need Tracy's headers; install micromamba")
endif()

if(NOT GPUREC_SANITIZE STREQUAL thread)
  file(GLOB unit_sources CONFIGURE_DEPENDS analysis/*.cpp base/*.cpp format/*.cpp model/*.cpp
       recorder/*.cpp)
  gpurec_test(unit_tests SOURCES ${unit_sources}
    USES gpurec_backend_support)
endif()

# Known to every build, so that it is linted. Only clang can link it.
add_executable(reader_fuzzer EXCLUDE_FROM_ALL fuzz/reader_fuzzer.cpp)
target_link_libraries(reader_fuzzer PRIVATE gpurec_test_support)
if(GPUREC_SANITIZE MATCHES fuzzer)
  add_dependencies(unit reader_fuzzer)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
  add_test(NAME reader_fuzzer COMMAND reader_fuzzer -max_total_time=30 -malloc_limit_mb=256)
endif()

add_library(workload_script OBJECT workloads/script.cpp)

# These build the tests' device code.
find_program(GPUREC_CLANG clang++-22)
find_program(GPUREC_LLD ld.lld-22)

# Folders that need more than that say so themselves.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file ${folders})
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

if(GPUREC_SANITIZE)
  return()
endif()

# ---- The kit: programs that the end-to-end tests record. It is relocatable, like the install.

set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../dist/lib")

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
                  SOURCES stand_ins/cuda/driver.cpp stand_ins/cuda/events.cpp
                          stand_ins/cuda/graphs.cpp stand_ins/cuda/memory.cpp
                  USES dependency::cuda_headers ${CMAKE_DL_LIBS})
  gpurec_stand_in(stand_in_cupti cupti 13 cupti SOURCES stand_ins/cuda/cupti.cpp
                  USES dependency::cuda_headers stand_in_cuda)
  gpurec_stand_in(stand_in_nvml nvidia-ml 1 nvml SOURCES stand_ins/nvml.cpp
                  USES dependency::cuda_headers)

  # One library binds its calls late, and the other at once and in pages that are then read-only.
  add_library(c10 SHARED stand_ins/torch/core.cpp)
  add_library(torch_callers OBJECT stand_ins/torch/callers.cpp)
  target_link_libraries(torch_callers PUBLIC c10 stand_in_cuda dependency::cuda_headers)
  foreach(library torch_python c10_cuda)
    add_library(${library} MODULE)
    target_link_libraries(${library} PRIVATE torch_callers)
    set_target_properties(${library} PROPERTIES INSTALL_RPATH "$ORIGIN")
  endforeach()
  target_link_options(c10_cuda PRIVATE LINKER:-z,now LINKER:-z,relro)
  install(TARGETS c10 c10_cuda torch_python LIBRARY DESTINATION torch COMPONENT kit EXCLUDE_FROM_ALL)
  gpurec_stand_in(stand_in_torch_runtime torch_runtime 1 torch_runtime
                  SOURCES stand_ins/torch/runtime.cpp USES dependency::cuda_headers stand_in_cuda)

  add_executable(annotated workloads/annotated.cpp)
  target_compile_options(annotated PRIVATE -g)
  target_link_libraries(annotated PRIVATE stand_in_cuda dependency::cuda_headers ${CMAKE_DL_LIBS})
  gpurec_add_to_kit(annotated)
  add_executable(workload_cuda workloads/cuda.cpp)
  target_link_libraries(workload_cuda PRIVATE workload_script stand_in_cuda dependency::cuda_headers)
  add_executable(sdk_cuda workloads/sdk_cuda.cpp)
  target_link_libraries(sdk_cuda PRIVATE gpurec stand_in_cuda dependency::cuda_headers)
  gpurec_add_to_kit(sdk_cuda workload_cuda)
  set(CUDA_INCLUDE ${GPUREC_CUDA_INCLUDE_DIR})
  set(CUDA_DRIVER stand_in_cuda)

  gpurec_test(cuda_tests SOURCES backends/cupti_search_test.cpp ../src/backends/cuda/cupti_search.cpp)

  set(cuda12 ${PROJECT_SOURCE_DIR}/build/deps/cuda-12/nvidia)
  add_library(cuda12_layout OBJECT backends/cuda12_layout.cpp)
  target_include_directories(cuda12_layout PRIVATE ../src)
  target_include_directories(cuda12_layout SYSTEM PRIVATE ${cuda12}/cuda_cupti/include
                             ${cuda12}/cuda_runtime/include ${cuda12}/cuda_nvcc/include)

  set(newest ${PROJECT_SOURCE_DIR}/build/deps/cuda-newest/nvidia/cu13/include)
  add_library(cuda_newest_layout OBJECT backends/cuda_newest_layout.cpp)
  target_include_directories(cuda_newest_layout PRIVATE ../src)
  target_include_directories(cuda_newest_layout SYSTEM PRIVATE ${newest})
  gpurec_test(api_table_tests SOURCES backends/api_table_test.cpp ../src/backends/cuda/api_table.cpp
              USES dependency::cuda_headers)
  target_compile_definitions(api_table_tests PRIVATE GPUREC_NEWEST_CALLS="${newest}/cupti_driver_cbid.h")
endif()

if(TARGET gpurec_opencl)
  gpurec_stand_in(stand_in_loader OpenCL 1 loader SOURCES stand_ins/opencl_loader.cpp
                  USES dependency::opencl_headers)
  add_library(counting_layer MODULE workloads/counting_layer.cpp)
  target_link_libraries(counting_layer PRIVATE dependency::opencl_headers)
  add_executable(workload_opencl workloads/opencl.cpp)
  target_link_libraries(workload_opencl PRIVATE workload_script dependency::opencl_headers
                        ${GPUREC_OPENCL_LOADER})
  add_executable(sdk_opencl workloads/sdk_opencl.cpp)
  target_link_libraries(sdk_opencl PRIVATE gpurec dependency::opencl_headers ${GPUREC_OPENCL_LOADER})
  gpurec_add_to_kit(counting_layer sdk_opencl workload_opencl)
endif()

# The example runtime. test_sdk.py builds it again, as a user would.
add_subdirectory(../examples/runtime runtime)
foreach(example runtime_cuda runtime_opencl)
  if(TARGET ${example})
    gpurec_add_to_kit(${example})
  endif()
endforeach()
