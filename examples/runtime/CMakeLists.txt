# A project of its own, as yours would be:
#   cmake -S examples/runtime -B build/runtime -DCMAKE_PREFIX_PATH=$PWD/build/dist
cmake_minimum_required(VERSION 3.25)
project(runtime LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)

if(NOT TARGET gpurec::gpurec)
  find_package(gpurec 0.1 REQUIRED)
endif()

add_library(runtime OBJECT main.cpp runtime.cpp)
target_link_libraries(runtime PUBLIC gpurec::gpurec)

find_package(OpenCL)
if(OpenCL_FOUND)
  add_executable(runtime_opencl opencl.cpp)
  target_compile_definitions(runtime_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(runtime_opencl PRIVATE runtime OpenCL::OpenCL)
endif()

find_path(CUDA_INCLUDE cuda.h PATHS /usr/local/cuda/include)
if(NOT CUDA_DRIVER)
  find_library(CUDA_DRIVER cuda PATHS /usr/local/cuda/lib64/stubs)
endif()
if(CUDA_INCLUDE AND CUDA_DRIVER)
  add_executable(runtime_cuda cuda.cpp)
  target_include_directories(runtime_cuda SYSTEM PRIVATE ${CUDA_INCLUDE})
  target_link_libraries(runtime_cuda PRIVATE runtime ${CUDA_DRIVER})
endif()
