// Runs the conformance test on the SDK's OpenCL adapter.

#include <gpurec/conformance.h>
#include <gpurec/opencl.h>

#include <iostream>

int main() {
  cl_platform_id platform = nullptr;
  cl_device_id gpu = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &gpu, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &gpu, nullptr, nullptr, nullptr);

  gpurec_device device;
  if (gpurec_opencl_device(clCreateCommandQueue(context, gpu, 0, nullptr), &device) == GPUREC_OK) {
    return 2;
  }
  gpurec_opencl_device(clCreateCommandQueue(context, gpu, CL_QUEUE_PROFILING_ENABLE, nullptr),
                       &device);
  if (gpurec_device_check(&device, nullptr) == GPUREC_OK) return 0;
  std::cerr << gpurec_last_error() << '\n';
  return 1;
}
