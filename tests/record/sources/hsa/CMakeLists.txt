# The stand-in's signals are never freed, which is how it sees a use after their destruction.
if(NOT TARGET gpurec_hsa OR GPUREC_SANITIZE MATCHES address)
  return()
endif()

if(NOT GPUREC_CLANG OR NOT GPUREC_LLD)
  gpurec_skip("the tests of the HSA backend" "they need clang-22 and lld-22")
  return()
endif()

set(CMAKE_CXX_VISIBILITY_PRESET default)
set(stand_ins ${PROJECT_SOURCE_DIR}/tests/stand_ins/hsa)
set(workloads ${PROJECT_SOURCE_DIR}/tests/workloads)
set(kernels ${CMAKE_CURRENT_BINARY_DIR}/gfx90a.co)

add_custom_command(OUTPUT ${kernels} DEPENDS ${workloads}/hsa_kernels.c VERBATIM
  COMMAND ${GPUREC_CLANG} -x c -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -c
          ${workloads}/hsa_kernels.c -o kernels.o
  COMMAND ${GPUREC_LLD} -shared kernels.o -o ${kernels})
add_custom_target(hsa_kernels DEPENDS ${kernels})

add_library(stand_in_hsa SHARED ${stand_ins}/loader.cpp ${stand_ins}/memory.cpp
            ${stand_ins}/queues.cpp ${stand_ins}/runtime.cpp ${stand_ins}/signals.cpp)
target_link_libraries(stand_in_hsa PUBLIC dependency::rocr_headers PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_hsa PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1)
add_dependencies(stand_in_hsa hsa_kernels)

add_library(earlier_tool MODULE ${stand_ins}/earlier_tool.cpp)
target_link_libraries(earlier_tool PRIVATE dependency::rocr_headers)

add_executable(hsa_tests threads_test.cpp)
target_link_libraries(hsa_tests PRIVATE stand_in_hsa gpurec_ring GTest::gtest_main)
target_compile_options(hsa_tests PRIVATE -O0)
add_dependencies(hsa_tests gpurec_hsa earlier_tool)
add_dependencies(unit hsa_tests)

# hsa_test(modes allocations-of-scratch-for-each-queue [earlier tool])
function(hsa_test modes scratch)
  add_test(NAME HsaTool.${modes} COMMAND hsa_tests)
  set(environment STAND_IN_HSA=${modes} SCRATCH_PER_QUEUE=${scratch} WORKLOAD_KERNELS=${kernels}
      "HSA_TOOLS_LIB=${ARGN}../../../../src/record/sources/hsa/$<TARGET_FILE_NAME:gpurec_hsa>")
  set_tests_properties(HsaTool.${modes} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 120)
endfunction()

hsa_test(5.7 0)
hsa_test(6.0,skew 0)
hsa_test(6.3,retry,stray 6 "./libearlier_tool.so ")
hsa_test(later 3)

add_executable(workload_hsa ${workloads}/hsa.cpp)
target_link_libraries(workload_hsa PRIVATE workload_script stand_in_hsa)

if(TARGET hip_kernels)
  add_executable(workload_hip ${workloads}/hip.cpp)
  target_link_libraries(workload_hip PRIVATE workload_script hip_kernels)
  add_executable(hip_steps ${workloads}/hip_steps.cpp)
  target_link_libraries(hip_steps PRIVATE hip_kernels)
  target_compile_options(hip_steps PRIVATE -O0 -g1)
  gpurec_uses_hip(workload_hip hip_steps)
  gpurec_add_to_kit(workload_hip hip_steps)
endif()

if(GPUREC_SANITIZE)
  if(TARGET hip_kernels)
    add_dependencies(unit gpurec_rocprofiler hip_steps workload_hip workload_hsa)
    add_test(NAME RocmConformance COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conformance
             $<TARGET_FILE:gpurec_hsa> $<TARGET_FILE:gpurec_rocprofiler>)
    set_property(TEST RocmConformance PROPERTY COST 30)  # The longest tests start first.
  endif()
  return()
endif()

add_library(stand_in_roctx SHARED ${stand_ins}/roctx.cpp)
set_target_properties(stand_in_roctx PROPERTIES OUTPUT_NAME roctx64 SOVERSION 4)

add_executable(hsa_steps ${workloads}/hsa_steps.cpp)
target_link_libraries(hsa_steps PRIVATE stand_in_hsa ${CMAKE_DL_LIBS})
add_executable(hsa_dispatch ${PROJECT_SOURCE_DIR}/bench/hsa_dispatch.cpp)
target_link_libraries(hsa_dispatch PRIVATE stand_in_hsa)
set_target_properties(hsa_dispatch PROPERTIES ENABLE_EXPORTS ON)

gpurec_add_to_kit(earlier_tool hsa_dispatch hsa_steps workload_hsa)
install(TARGETS stand_in_hsa stand_in_roctx LIBRARY DESTINATION hsa COMPONENT kit EXCLUDE_FROM_ALL
        NAMELINK_SKIP)
install(FILES ${kernels} DESTINATION hsa COMPONENT kit EXCLUDE_FROM_ALL)

# ---- A HIP program with counters, on a stand-in for HIP.

find_program(GPUREC_PYTHON python3 REQUIRED)
set(hip_stand_in ${PROJECT_SOURCE_DIR}/tests/stand_ins/hip)
add_library(stand_in_hip SHARED ${hip_stand_in}/runtime.cpp)
target_link_libraries(stand_in_hip PRIVATE stand_in_hsa)
target_compile_options(stand_in_hip PRIVATE -O0)
set_target_properties(stand_in_hip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7)

# hip_unit(target kernel plain|compressed flags...)
function(hip_unit target name form)
  set(source ${PROJECT_SOURCE_DIR}/tests/e2e/programs/counters/amd_unit.hip)
  set(clang ${GPUREC_CLANG} -x hip --offload-arch=gfx90a --no-offload-new-driver -nogpuinc
            -nogpulib -DNAME=${name} ${ARGN} ${source})
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} ${workloads}/bundle.py VERBATIM
    COMMAND ${clang} --cuda-device-only --no-gpu-bundle-output -O1 -fprofile-instr-generate
            -fcoverage-mapping -o ${name}.co
    COMMAND ${GPUREC_PYTHON} ${workloads}/bundle.py ${form} ${name}.co -o ${name}.bundle
    COMMAND ${clang} --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang ${name}.bundle -fPIC
            -c -o ${name}.o)
  target_sources(${target} PRIVATE ${name}.o)
  target_link_libraries(${target} PRIVATE stand_in_hip)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

add_executable(hsa_hip ${workloads}/hsa_hip.cpp)
target_link_libraries(hsa_hip PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(hsa_hip PRIVATE -O0)
set_target_properties(hsa_hip PROPERTIES ENABLE_EXPORTS ON)
hip_unit(hsa_hip first plain -DWITH_RUNTIME)
hip_unit(hsa_hip spare plain)
hip_unit(hsa_hip bare plain -DNO_TABLE)

add_library(hip_library MODULE)
hip_unit(hip_library second plain)
hip_unit(hip_library idle plain)
add_library(hip_packed MODULE)
hip_unit(hip_packed packed compressed)

gpurec_add_to_kit(hsa_hip)
install(TARGETS stand_in_hip hip_library hip_packed LIBRARY DESTINATION hsa COMPONENT kit
        EXCLUDE_FROM_ALL NAMELINK_SKIP)
