#include <gpurec/opencl.h>

#include "queue.h"

namespace {

class OpenClQueue final : public Queue {
 public:
  explicit OpenClQueue(size_t floats) {
    const char* source = "kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }";
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    Check(clGetPlatformIDs(1, &platform, nullptr));
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    Check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    queue_ = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, nullptr);
    arena_ = clCreateBuffer(context, CL_MEM_READ_WRITE, floats * sizeof(float), nullptr, nullptr);
    kernel_ = clCreateKernel(program, "twice", nullptr);
    Check(clSetKernelArg(kernel_, 0, sizeof(cl_mem), static_cast<void*>(&arena_)));
  }

  gpurec_device TracingDevice() override {
    gpurec_device device;
    gpurec_opencl_device(queue_, &device);
    return device;
  }

  // A buffer has no address, and its handle does as well.
  const char* Address() const override { return reinterpret_cast<const char*>(arena_); }

  void Write(size_t offset, std::span<const float> values) override {
    Check(clEnqueueWriteBuffer(queue_, arena_, CL_FALSE, offset * sizeof(float),
                               values.size_bytes(), values.data(), 0, nullptr, nullptr));
  }

  void Double(size_t offset, size_t count) override {
    Check(
        clEnqueueNDRangeKernel(queue_, kernel_, 1, &offset, &count, nullptr, 0, nullptr, nullptr));
  }

  void ReadAndWait(size_t offset, std::span<float> values) override {
    Check(clEnqueueReadBuffer(queue_, arena_, CL_TRUE, offset * sizeof(float), values.size_bytes(),
                              values.data(), 0, nullptr, nullptr));
  }

 private:
  cl_command_queue queue_;
  cl_mem arena_;
  cl_kernel kernel_;
};

}  // namespace

std::unique_ptr<Queue> OpenQueue(size_t floats) { return std::make_unique<OpenClQueue>(floats); }
