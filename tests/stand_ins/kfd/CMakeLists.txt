# AMD's own HIP and ROCr, the mock of the driver under them, and the means to build for them.

set(rocm ${PROJECT_SOURCE_DIR}/build/deps/rocm)
if(NOT EXISTS ${rocm}/lib/libamdhip64.so OR NOT GPUREC_CLANG OR NOT TARGET gpurec_rocprofiler)
  gpurec_skip("the tests on HIP" "they need clang-22 and micromamba; run scripts/setup test")
  return()
endif()

add_library(dependency::hip SHARED IMPORTED GLOBAL)
set_target_properties(dependency::hip PROPERTIES IMPORTED_LOCATION ${rocm}/lib/libamdhip64.so.6
                      INTERFACE_LINK_OPTIONS LINKER:--allow-shlib-undefined)
# conda-forge has HIP without its headers.
target_link_libraries(dependency::hip INTERFACE dependency::rocprofiler_headers)
find_program(GPUREC_PYTHON python3 REQUIRED)

# gpurec_hip_unit(target name source plain|compressed [DEVICE flags...] [BOTH flags...]) adds a file
# of HIP, for gfx90a, to a target of the kit.
function(gpurec_hip_unit target name source form)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "" "DEVICE;BOTH")
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  set(clang ${GPUREC_CLANG} -x hip --offload-arch=gfx90a -mcode-object-version=5 -nogpuinc -nogpulib
            --no-offload-new-driver -I${tests} ${arg_BOTH} ${source})
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} ${tests}/workloads/bundle.py VERBATIM
    COMMAND ${clang} --cuda-device-only --no-gpu-bundle-output -O1 ${arg_DEVICE} -o ${name}.co
    COMMAND ${GPUREC_PYTHON} ${tests}/workloads/bundle.py ${form} ${name}.co -o ${name}.bundle
    COMMAND ${clang} --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang ${name}.bundle -fPIC
            -c -o ${name}.o)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

# gpurec_uses_hip(targets...) links programs of the kit to HIP.
function(gpurec_uses_hip)
  foreach(target ${ARGN})
    target_link_libraries(${target} PRIVATE dependency::hip)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../deps/rocm/lib")
  endforeach()
endfunction()

# With the kernels that the mock can run.
add_library(hip_kernels STATIC)
gpurec_hip_unit(hip_kernels hip_kernels ${PROJECT_SOURCE_DIR}/tests/workloads/hip_kernels.hip plain)

if(GPUREC_SANITIZE)  # The launcher gets the mock too, so the plain one serves.
  return()
endif()

add_library(mock_kfd MODULE compute.cpp copies.cpp driver.cpp kernels.cpp)
# <linux/kfd_ioctl.h> includes <drm/drm.h>, which Debian's kernel headers leave out.
file(CREATE_LINK ${rocm}/include/libdrm ${CMAKE_CURRENT_BINARY_DIR}/drm SYMBOLIC)
target_include_directories(mock_kfd SYSTEM PRIVATE ${rocm}/include/libdrm ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mock_kfd PRIVATE dependency::rocr_headers ${CMAKE_DL_LIBS})
set_target_properties(mock_kfd PROPERTIES OUTPUT_NAME kfd)
set_property(GLOBAL APPEND PROPERTY GPUREC_UNITS mock_kfd)
include(topology.cmake)
install(TARGETS mock_kfd DESTINATION kfd COMPONENT kit EXCLUDE_FROM_ALL)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/topology DESTINATION kfd COMPONENT kit EXCLUDE_FROM_ALL)
