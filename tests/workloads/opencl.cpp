#include <CL/cl_ext.h>

#include <map>
#include <stdexcept>

#include "workloads/gpu.h"

namespace workload {
namespace {

constexpr size_t kItems = 64;
constexpr size_t kGroup = 32;

void Check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

// Calls one of the functions whose last argument takes the status.
auto Make(auto create, auto... arguments) {
  cl_int status = CL_SUCCESS;
  auto made = create(arguments..., &status);
  Check(status);
  return made;
}

struct Shared {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;

  Shared() {
    const char* source = "kernel void tick() {} kernel void tock() {} kernel void spin() {}";
    Check(clGetPlatformIDs(1, &platform, nullptr));
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = Make(clCreateContext, nullptr, 1U, &device, nullptr, nullptr);
    program = Make(clCreateProgramWithSource, context, 1U, &source, nullptr);
    Check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  }
};

class OpenClStream final : public Stream {
 public:
  explicit OpenClStream(const Shared& shared)
      : shared_(shared),
        queue_(Make(clCreateCommandQueueWithProperties, shared.context, shared.device, nullptr)) {
    for (const char* name : {"tick", "tock", "spin"}) {
      kernels_[name] = Make(clCreateKernel, shared.program, name);
    }
  }
  OpenClStream(const OpenClStream&) = delete;
  OpenClStream& operator=(const OpenClStream&) = delete;
  ~OpenClStream() override { clReleaseCommandQueue(queue_); }

  void Launch(const std::string& kernel) override { Check(Start(kernel, kGroup, nullptr)); }
  void Synchronize() override { Check(clFinish(queue_)); }

  // It waits for an event that never comes, which costs no core.
  void Hang() override {
    Check(clFlush(queue_));
    cl_event never = Make(clCreateUserEvent, shared_.context);
    Check(Start("spin", kGroup, &never));
  }

  void LaunchBadly() override {
    if (Start("tick", 100'000, nullptr) == CL_SUCCESS) {
      throw std::runtime_error("a bad launch was taken");
    }
  }

  void Replay(int times) override {
    cl_command_buffer_khr buffer = Make(
        Extension<clCreateCommandBufferKHR_fn>("clCreateCommandBufferKHR"), 1U, &queue_, nullptr);
    for (const char* kernel : {"tick", "tock", "tick"}) {
      Check(Extension<clCommandNDRangeKernelKHR_fn>("clCommandNDRangeKernelKHR")(
          buffer, nullptr, nullptr, kernels_.at(kernel), 1, nullptr, &kItems, &kGroup, 0, nullptr,
          nullptr, nullptr));
    }
    Check(Extension<clFinalizeCommandBufferKHR_fn>("clFinalizeCommandBufferKHR")(buffer));
    for (int done = 0; done < times; ++done) {
      Check(Extension<clEnqueueCommandBufferKHR_fn>("clEnqueueCommandBufferKHR")(
          0, nullptr, buffer, 0, nullptr, nullptr));
      Synchronize();
    }
  }

  void RoundTrip(size_t bytes) override {
    std::string host(bytes, kWrittenByte);
    cl_mem buffer = Make(clCreateBuffer, shared_.context, cl_mem_flags{}, bytes, nullptr);
    Check(clEnqueueFillBuffer(queue_, buffer, &kFillByte, 1, 0, bytes, 0, nullptr, nullptr));
    Check(clEnqueueWriteBuffer(queue_, buffer, CL_TRUE, 0, bytes / 2, host.data(), 0, nullptr,
                               nullptr));
    Check(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, 0, bytes, host.data(), 0, nullptr, nullptr));
    Check(clReleaseMemObject(buffer));
    CheckRoundTrip(host);
  }

 private:
  cl_int Start(const std::string& kernel, size_t group, const cl_event* after) {
    const size_t items = 2 * group;
    return clEnqueueNDRangeKernel(queue_, kernels_.at(kernel), 1, nullptr, &items, &group,
                                  after != nullptr ? 1 : 0, after, nullptr);
  }

  template <class Function>
  Function Extension(const char* name) const {
    void* address = clGetExtensionFunctionAddressForPlatform(shared_.platform, name);
    if (address == nullptr) throw std::runtime_error(std::string("no function ") + name);
    return reinterpret_cast<Function>(address);
  }

  const Shared& shared_;
  cl_command_queue queue_;
  std::map<std::string, cl_kernel> kernels_;
};

}  // namespace

std::unique_ptr<Stream> OpenStream() {
  static const Shared shared;
  return std::make_unique<OpenClStream>(shared);
}

}  // namespace workload
