#include <gpurec/opencl.h>

#include "device.h"

namespace {

constexpr uint32_t kSourceLine = __LINE__ + 1;
constexpr const char* kSource = R"(
kernel void layer(global char* arena, uint from, uint to, uint counters) {
  global uint* counts = (global uint*)(arena + counters);
  size_t i = get_global_id(0);
  float value = ((global float*)(arena + from))[(i + 1) % get_global_size(0)];
  if (value < 0) {
    value = 0, atomic_inc(counts);  // counted
  }
  ((global float*)(arena + to))[i] = 2 * value, atomic_inc(counts + 1);  // counted
})";

class OpenClQueue final : public Queue {
 public:
  OpenClQueue(cl_context context, cl_device_id device, cl_mem arena, cl_kernel kernel)
      : arena_(arena), kernel_(kernel) {
    cl_int status = 0;
    queue_ = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
    Check(status);
  }

  gpurec_device Adapter() override {
    gpurec_device adapter;
    if (gpurec_opencl_device(queue_, &adapter) != GPUREC_OK) {
      throw std::runtime_error(gpurec_last_error());
    }
    return adapter;
  }

  void Write(Block to, const void* from) override {
    Check(clEnqueueWriteBuffer(queue_, arena_, CL_FALSE, to.offset, to.bytes, from, 0, nullptr,
                               nullptr));
  }

  void Read(Block from, void* to) override {
    Check(clEnqueueReadBuffer(queue_, arena_, CL_FALSE, from.offset, from.bytes, to, 0, nullptr,
                              nullptr));
  }

  void Launch(const Dispatch& dispatch) override {
    cl_uint index = 1;
    for (const Block& block : {dispatch.from, dispatch.to, dispatch.counters}) {
      Check(clSetKernelArg(kernel_, index++, sizeof(block.offset), &block.offset));
    }
    const size_t threads = dispatch.to.bytes / sizeof(float);
    Check(clEnqueueNDRangeKernel(queue_, kernel_, 1, nullptr, &threads, nullptr, 0, nullptr,
                                 nullptr));
  }

  void WaitFor(Queue& other) override {
    cl_command_queue earlier = dynamic_cast<OpenClQueue&>(other).queue_;
    cl_event reached = nullptr;
    Check(clEnqueueMarkerWithWaitList(earlier, 0, nullptr, &reached));
    Check(clFlush(earlier));
    Check(clEnqueueBarrierWithWaitList(queue_, 1, &reached, nullptr));
    Check(clReleaseEvent(reached));
  }

  void Finish() override { Check(clFinish(queue_)); }

 private:
  cl_command_queue queue_;
  cl_mem arena_;
  cl_kernel kernel_;
};

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(size_t arena_bytes) {
    cl_platform_id platform = nullptr;
    Check(clGetPlatformIDs(1, &platform, nullptr));
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr));
    context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
    const char* source = kSource;
    cl_program program = clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr);
    Check(clBuildProgram(program, 1, &device_, "", nullptr, nullptr));
    arena_ = clCreateBuffer(context_, CL_MEM_READ_WRITE, arena_bytes, nullptr, nullptr);
    kernel_ = clCreateKernel(program, "layer", nullptr);
    Check(clSetKernelArg(kernel_, 0, sizeof(cl_mem), static_cast<void*>(&arena_)));
  }

  Info Describe() const override {
    return {.architecture = "OpenCL C", .source = kSource, .file = __FILE__, .line = kSourceLine};
  }

  std::unique_ptr<Queue> OpenQueue() override {
    return std::make_unique<OpenClQueue>(context_, device_, arena_, kernel_);
  }

 private:
  cl_device_id device_ = nullptr;
  cl_context context_;
  cl_mem arena_;
  cl_kernel kernel_;
};

}  // namespace

std::unique_ptr<Device> OpenDevice(size_t arena_bytes) {
  return std::make_unique<OpenClDevice>(arena_bytes);
}
