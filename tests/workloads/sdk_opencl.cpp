// The SDK's OpenCL adapter at work: the conformance test, or the scene "numbered".

#include <gpurec/conformance.h>
#include <gpurec/opencl.h>

#include <iostream>

#include "workloads/numbered.h"

namespace {

void Numbered(cl_context context, cl_device_id gpu, const char* trace) {
  clCreateCommandQueue(context, gpu, 0, nullptr);  // So that the next is not the first.
  cl_command_queue queue = clCreateCommandQueue(context, gpu, CL_QUEUE_PROFILING_ENABLE, nullptr);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 1, nullptr, nullptr);
  gpurec_device device;
  gpurec_opencl_device(queue, &device);
  workload::NumberedZone(gpurec::MakeStream(device, "main"), trace, [&] {
    clEnqueueFillBuffer(queue, buffer, "", 1, 0, 1, 0, nullptr, nullptr);
  });
}

}  // namespace

int main(int argc, char** argv) {
  cl_platform_id platform = nullptr;
  cl_device_id gpu = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &gpu, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &gpu, nullptr, nullptr, nullptr);
  if (argc > 1 && std::string_view(argv[1]) == "numbered")
    return Numbered(context, gpu, argv[2]), 0;

  gpurec_device device;
  constexpr auto kOutOfOrder = CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  for (cl_command_queue refused :
       {clCreateCommandQueue(context, gpu, 0, nullptr),
        clCreateCommandQueue(context, gpu, kOutOfOrder, nullptr), cl_command_queue{}}) {
    if (gpurec_opencl_device(refused, &device) != GPUREC_ERROR_UNSUPPORTED) return 2;
    std::cout << gpurec_last_error() << '\n';
  }
  gpurec_opencl_device(clCreateCommandQueue(context, gpu, CL_QUEUE_PROFILING_ENABLE, nullptr),
                       &device);
  if (gpurec_device_check(&device, nullptr) == GPUREC_OK) return 0;
  std::cerr << gpurec_last_error() << '\n';
  return 1;
}
