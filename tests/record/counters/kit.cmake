# What tests/e2e/sources/test_counters.py and bench/gpu/counters.py run. A GPU machine may have no clang, so
# all that clang builds is built here, into the kit's folder `counters`.

set(CMAKE_CXX_VISIBILITY_PRESET default)
set(programs ${PROJECT_SOURCE_DIR}/tests/e2e/programs/counters)
set(built ${CMAKE_CURRENT_BINARY_DIR}/built)

add_executable(counters_sdk sdk_loader.cpp)
target_link_libraries(counters_sdk PRIVATE gpurec)
gpurec_add_to_kit(counters_sdk)

if(NOT GPUREC_CLANG OR NOT GPUREC_LLD)
  gpurec_skip("the tests of device counters" "they need clang-22 and lld-22")
  return()
endif()

add_custom_target(counters_kit ALL)

# Coverage mappings name their sources by absolute paths, which stay as they are when a kit is moved.
file(CONFIGURE OUTPUT ${built}/built_from CONTENT "${programs}")
install(FILES ${built}/built_from DESTINATION counters COMPONENT kit EXCLUDE_FROM_ALL)

# counters_file(name DEPENDS files... COMMAND words...)
function(counters_file name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "DEPENDS;COMMAND")
  add_custom_command(OUTPUT ${built}/${name} COMMAND ${arg_COMMAND} -o ${name}
                     DEPENDS ${arg_DEPENDS} WORKING_DIRECTORY ${built} VERBATIM)
  target_sources(counters_kit PRIVATE ${built}/${name})
  if(NOT name MATCHES "\\.(o|profdata)$")
    install(PROGRAMS ${built}/${name} DESTINATION counters COMPONENT kit EXCLUDE_FROM_ALL)
  endif()
endfunction()

# amd_object(name processor flags...)
function(amd_object name processor)
  set(clang ${GPUREC_CLANG} -x c -target amdgcn-amd-amdhsa -mcpu=${processor} -nogpulib -O2 -c)
  set(sources ${programs}/amd_kernel.c ${programs}/amd_table.c)
  counters_file(${name} DEPENDS ${sources}
    COMMAND ${clang} ${ARGN} ${programs}/amd_kernel.c -o ${name}.o &&
            ${clang} ${programs}/amd_table.c -o ${name}.table.o &&
            ${GPUREC_LLD} -shared ${name}.o ${name}.table.o)
endfunction()

amd_object(gfx90a.co gfx90a -fprofile-instr-generate -fcoverage-mapping)
amd_object(gfx942.co gfx942 -fprofile-instr-generate -fcoverage-mapping)
amd_object(gfx90a-ir.co gfx90a -fprofile-generate -mllvm -disable-vp)
counters_file(llvm23.co DEPENDS ${programs}/amd_llvm23.c
  COMMAND ${GPUREC_CLANG} -x c -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -c
          ${programs}/amd_llvm23.c -o llvm23.o && ${GPUREC_LLD} -shared llvm23.o)

if(NOT TARGET gpurec_llvm OR NOT TARGET stand_in_cuda)
  return()
endif()

# ---- The stand-in driver with modules. Where it defines a function again, its own comes first.

set(modules ${PROJECT_SOURCE_DIR}/tests/stand_ins/cuda/modules)
gpurec_stand_in(stand_in_modules cuda 1 counters/driver
  SOURCES ${modules}/driver.cpp ${modules}/sass.cpp ${modules}/stalls.cpp ${modules}/warp.cpp
  USES $<TARGET_OBJECTS:stand_in_cuda> dependency::cuda_headers ${CMAKE_DL_LIBS})
target_link_options(stand_in_modules PRIVATE LINKER:--allow-multiple-definition)
target_compile_options(stand_in_modules PRIVATE -O0)

add_executable(counters_cuda cuda_loader.cpp)
target_link_libraries(counters_cuda PRIVATE gpurec stand_in_modules dependency::cuda_headers)
gpurec_add_to_kit(counters_cuda)

# ---- Kernels, as PTX for a GPU and as libraries for the stand-in.

set(kernel ${programs}/collatz.cu)
set(kernel_files ${kernel} ${programs}/collatz.h gpurec_llvm)
set(cuda ${GPUREC_CLANG} -O2 -Wno-unknown-cuda-version --offload-arch=sm_90)
set(device ${cuda} --cuda-device-only -nocudainc -nocudalib --cuda-feature=+ptx80 -S)
set(counted -Xarch_device -Wp,-fprofile-instrument=clang,-fcoverage-mapping
            -fpass-plugin=$<TARGET_FILE:gpurec_llvm>)

function(counted_kernel name source)
  set(compile ${device} ${source} -DKERNEL=${name} ${counted})
  counters_file(${name}.ptx DEPENDS ${source} ${kernel_files} COMMAND ${compile})
  counters_file(${name}.sim DEPENDS ${source} ${kernel_files} ${modules}/retarget.cmake
    COMMAND ${compile} -emit-llvm -o ${name}.ll &&
            ${CMAKE_COMMAND} -DFILE=${name}.ll -P ${modules}/retarget.cmake &&
            ${GPUREC_CLANG} -Wno-override-module -shared -fPIC -nostdlib ${name}.ll)
endfunction()

foreach(name first second spare)
  counted_kernel(${name} ${kernel})
endforeach()
counted_kernel(shapes ${programs}/shapes.cu)

# The profile is the one that the tests find a run of 64 threads to give.
find_program(GPUREC_PROFDATA llvm-profdata-22 REQUIRED)
counters_file(first.profdata DEPENDS ${programs}/first.proftext
  COMMAND ${GPUREC_PROFDATA} merge ${programs}/first.proftext)
counters_file(guided.ptx DEPENDS ${kernel_files} ${built}/first.profdata
  COMMAND ${device} ${kernel} -DKERNEL=first -Xarch_device
          -Wp,-fprofile-instrument-use=clang,-fprofile-instrument-use-path=first.profdata)
counters_file(plain.ptx DEPENDS ${kernel_files} COMMAND ${device} ${kernel} -DKERNEL=first)
set(per_thread ${PROJECT_SOURCE_DIR}/bench/gpu/counters_per_thread.h)
counters_file(per_thread.ptx DEPENDS ${kernel_files} ${per_thread}
  COMMAND ${device} ${kernel} -DKERNEL=first ${counted} -include ${per_thread})

# ---- Programs of the runtime API, which need the toolkit.

find_library(GPUREC_CUDART libcudart_static.a PATHS /usr/local/cuda/lib64)
if(NOT GPUREC_CUDART)
  message(NOTICE "gpurec: building without the tests of counters in the CUDA runtime: no toolkit")
  return()
endif()

counters_file(spare_host.sim DEPENDS ${kernel_files} ${built}/spare.sim
  COMMAND ${cuda} --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang spare.sim ${kernel}
          -DKERNEL=spare -fpass-plugin=$<TARGET_FILE:gpurec_llvm> -fPIC -c -o spare_host.o &&
          ${GPUREC_CLANG} -shared spare_host.o)

foreach(unit first:RunFirst second:RunSecond spare:RunSpare shared:RunShared)
  string(REGEX MATCH "(.*):(.*)" unit ${unit})
  counters_file(${CMAKE_MATCH_1}.o DEPENDS ${kernel_files}
    COMMAND ${cuda} -c -fPIC ${kernel} -DKERNEL=${CMAKE_MATCH_1} -DLAUNCHER=${CMAKE_MATCH_2}
            --cuda-include-ptx=all ${counted} -fprofile-instr-generate -fcoverage-mapping)
endforeach()
set(link ${GPUREC_CLANG} -fprofile-instr-generate)
counters_file(shared.so DEPENDS ${built}/shared.o COMMAND ${link} -shared shared.o ${GPUREC_CUDART})
counters_file(runtime DEPENDS ${programs}/runtime_main.c ${built}/first.o ${built}/second.o ${built}/spare.o
  COMMAND ${link} first.o second.o spare.o ${GPUREC_CUDART} -x c ${programs}/runtime_main.c)
