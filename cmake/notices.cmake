# NOTICES: the terms of all that a build holds of other projects. The texts are those of the packages
# that it was built from.

set(notices ${PROJECT_BINARY_DIR}/NOTICES)
file(WRITE ${notices} "\
This build of gpurec holds the works below. These terms are theirs, not gpurec's, and apply if you
pass the build on.

The libraries in lib/gpurec/elfutils are shared, and you may replace them. The source of each is at
its address below, and with the package that it was copied from.
")

# gpurec_notice(work licence address [PORTABLE files...] [SYSTEM files...]) takes patterns below the
# toolchain's folder `terms`, and below /usr/share. With none, the work has no text.
function(gpurec_notice work licence address)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "PORTABLE;SYSTEM")
  string(REPEAT = 100 rule)
  file(APPEND ${notices} "\n${rule}\n${work}\n${licence}\n${address}\n")
  if(GPUREC_TOOLCHAIN)
    set(root ${GPUREC_TOOLCHAIN}/terms)
    set(patterns ${arg_PORTABLE})
  else()
    set(root /usr/share)
    set(patterns ${arg_SYSTEM})
  endif()
  set(files "")
  foreach(pattern ${patterns})
    cmake_path(ABSOLUTE_PATH pattern BASE_DIRECTORY ${root})
    file(GLOB found LIST_DIRECTORIES false ${pattern})
    list(APPEND files ${found})
  endforeach()
  if(patterns AND NOT files)
    gpurec_skip("the text of the terms of ${work}" "${root} has none of ${patterns}")
  endif()
  foreach(file ${files})
    file(READ ${file} text)
    file(APPEND ${notices} "\n${text}")
  endforeach()
endfunction()

# For a work whose terms are where its two packages usually keep them.
function(gpurec_usual_notice work licence address conda debian)
  gpurec_notice("${work}" "${licence}" ${address} PORTABLE ${conda}/* SYSTEM doc/${debian}/copyright)
endfunction()

gpurec_usual_notice(elfutils LGPL-3.0-or-later https://sourceware.org/elfutils/ elfutils libdw1*)
gpurec_usual_notice(bzip2 bzip2-1.0.6 https://sourceware.org/bzip2/ bzip2 libbz2-1.0)
gpurec_usual_notice(liblzma 0BSD https://tukaani.org/xz/ liblzma liblzma5)
gpurec_usual_notice(zlib Zlib https://zlib.net/ zlib zlib1g)
gpurec_usual_notice(Zstandard BSD-3-Clause https://github.com/facebook/zstd zstd libzstd-dev)
gpurec_usual_notice(libevent BSD-3-Clause https://libevent.org/ libevent libevent-dev)
gpurec_usual_notice(libmd "BSD and others" https://www.hadrons.org/software/libmd/ libmd libmd-dev)
gpurec_usual_notice(CLI11 BSD-3-Clause https://github.com/CLIUtils/CLI11 cli11 libcli11-dev)
gpurec_usual_notice(fmt MIT https://fmt.dev/ fmt libfmt-dev)
gpurec_usual_notice(nlohmann/json MIT https://json.nlohmann.me/ nlohmann_json nlohmann-json3-dev)
gpurec_usual_notice(protozero BSD-2-Clause https://github.com/mapbox/protozero protozero
                    libprotozero-dev)
gpurec_usual_notice(robin-map MIT https://github.com/Tessil/robin-map tsl_robin_map robin-map-dev)
gpurec_usual_notice(UTF8-CPP BSL-1.0 https://github.com/nemtrif/utfcpp utfcpp libutfcpp-dev)
gpurec_usual_notice(xxHash BSD-2-Clause https://xxhash.com/ xxhash libxxhash-dev)
gpurec_notice(SQLite "In the public domain" https://sqlite.org/copyright.html)
gpurec_notice("Apache Arrow's C interfaces, in gpurec/arrow.h" Apache-2.0 https://arrow.apache.org/)
gpurec_notice("libiberty's demangler"
              "GPL-2.0-or-later, with unlimited permission to link it into other programs"
              https://gcc.gnu.org/)
gpurec_notice("libstdc++ and libgcc" "GPL-3.0-or-later WITH GCC-exception-3.1" https://gcc.gnu.org/
              PORTABLE ../share/licenses/gcc/* SYSTEM doc/libstdc++6/copyright)

if(TARGET gpurec_cuda)
  set(wheels ${PROJECT_SOURCE_DIR}/build/deps/cuda-13)
  set(terms ${wheels}/nvidia_cuda_cupti-*/licenses/* ${wheels}/nvidia_nvtx-*/licenses/*
      ${GPUREC_CUDA_INCLUDE_DIR}/../EULA.txt)
  gpurec_notice("The headers of CUDA, CUPTI, NVML and NVTX" "NVIDIA's terms"
                https://docs.nvidia.com/cuda/eula/ PORTABLE ${terms} SYSTEM ${terms})
endif()
if(TARGET gpurec_opencl)
  gpurec_usual_notice("The headers of OpenCL" Apache-2.0
                      https://github.com/KhronosGroup/OpenCL-Headers opencl-headers opencl-c-headers)
endif()
if(TARGET gpurec_hsa)
  # Each of them starts with the text.
  file(READ ${GPUREC_ROCR_INCLUDE_DIR}/hsa.h header LIMIT 4096)
  string(REGEX MATCH "^(//[^\n]*\n)+" text "${header}")
  gpurec_notice("The headers of ROCr" NCSA https://github.com/ROCm/ROCR-Runtime)
  file(APPEND ${notices} "\n${text}")
endif()
if(TARGET gpurec_rocprofiler)
  file(READ ${GPUREC_ROCPROFILER_INCLUDE_DIR}/rocprofiler-sdk/fwd.h header LIMIT 4096)
  string(REGEX MATCH "^(//[^\n]*\n)+" text "${header}")
  file(READ ${GPUREC_ROCPROFILER_INCLUDE_DIR}/hip/hip_runtime_api.h header LIMIT 4096)
  string(REGEX MATCH "^/\\*[^*]*\\*/" of_hip "${header}")
  gpurec_notice("The headers of rocprofiler-sdk and HIP" MIT https://github.com/ROCm/rocm-systems)
  file(APPEND ${notices} "\n${text}\n${of_hip}\n")
endif()
if(TARGET gpurec_llvm)
  gpurec_notice("The headers of LLVM" "Apache-2.0 WITH LLVM-exception" https://llvm.org/
                PORTABLE llvmdev/llvm/* SYSTEM doc/llvm-22-dev/copyright)
endif()
gpurec_notice("Licences that those above refer to" "In full" https://spdx.org/licenses/
              PORTABLE binutils*/COPYING3
              SYSTEM common-licenses/*GPL-3 common-licenses/Apache-2.0)

install(FILES ${notices} DESTINATION share/doc/gpurec)
if(SKBUILD)
  install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
