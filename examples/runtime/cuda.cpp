#include <gpurec/cuda.h>

#include <array>

#include "device.h"

namespace {

constexpr unsigned kBlockThreads = 256;

constexpr uint32_t kSourceLine = __LINE__ + 1;
constexpr const char* kSource = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry layer(.param .u64 from, .param .u64 to, .param .u64 counters, .param .u32 count) {
  .reg .u32 i, next, block, width, all;
  .reg .u64 address, counts;
  .reg .f32 value;
  .reg .pred negative;
  mov.u32 block, %ctaid.x;
  mov.u32 width, %ntid.x;
  mov.u32 i, %tid.x;
  mad.lo.u32 i, block, width, i;
  ld.param.u32 all, [count];
  add.u32 next, i, 1;
  rem.u32 next, next, all;
  ld.param.u64 address, [from];
  mad.wide.u32 address, next, 4, address;
  ld.f32 value, [address];
  ld.param.u64 counts, [counters];
  setp.lt.f32 negative, value, 0.0;
  @negative mov.f32 value, 0.0; @negative red.add.u32 [counts], 1;  // counted
  add.f32 value, value, value;
  ld.param.u64 address, [to];
  mad.wide.u32 address, i, 4, address;
  st.f32 [address], value; red.add.u32 [counts + 4], 1;  // counted
  ret;
})";

class CudaQueue final : public Queue {
 public:
  CudaQueue(CUdeviceptr arena, CUfunction kernel) : arena_(arena), kernel_(kernel) {
    Check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
    Check(cuEventCreate(&reached_, CU_EVENT_DISABLE_TIMING));
  }

  gpurec_device Adapter() override {
    gpurec_device adapter;
    if (gpurec_cuda_device(stream_, &adapter) != GPUREC_OK) {
      throw std::runtime_error(gpurec_last_error());
    }
    return adapter;
  }

  void Write(Block to, const void* from) override {
    Check(cuMemcpyHtoDAsync(arena_ + to.offset, from, to.bytes, stream_));
  }

  void Read(Block from, void* to) override {
    Check(cuMemcpyDtoHAsync(to, arena_ + from.offset, from.bytes, stream_));
  }

  void Launch(const Dispatch& dispatch) override {
    CUdeviceptr from = arena_ + dispatch.from.offset;
    CUdeviceptr to = arena_ + dispatch.to.offset;
    CUdeviceptr counters = arena_ + dispatch.counters.offset;
    unsigned count = dispatch.to.bytes / unsigned{sizeof(float)};
    std::array<void*, 4> arguments{&from, &to, &counters, &count};
    Check(cuLaunchKernel(kernel_, count / kBlockThreads, 1, 1, kBlockThreads, 1, 1, 0, stream_,
                         arguments.data(), nullptr));
  }

  void WaitFor(Queue& other) override {
    Check(cuEventRecord(reached_, dynamic_cast<CudaQueue&>(other).stream_));
    Check(cuStreamWaitEvent(stream_, reached_, 0));
  }

  void Finish() override { Check(cuStreamSynchronize(stream_)); }

  void* Capture(const std::function<void()>& enqueue) override {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    Check(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    enqueue();
    Check(cuStreamEndCapture(stream_, &graph));
    // gpurec names its nodes by the graph's handles, so that is kept too.
    Check(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
  }

  void LaunchGraph(void* graph) override {
    Check(cuGraphLaunch(static_cast<CUgraphExec>(graph), stream_));
  }

 private:
  CUdeviceptr arena_;
  CUfunction kernel_;
  CUstream stream_ = nullptr;
  CUevent reached_ = nullptr;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(size_t arena_bytes) {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    Check(cuInit(0));
    Check(cuDevicePrimaryCtxRetain(&context, 0));
    Check(cuCtxSetCurrent(context));
    Check(cuModuleLoadData(&module, kSource));
    Check(cuModuleGetFunction(&kernel_, module, "layer"));
    Check(cuMemAlloc(&arena_, arena_bytes));
  }

  Info Describe() const override {
    return {.architecture = "PTX",
            .has_graphs = true,
            .source = kSource,
            .file = __FILE__,
            .line = kSourceLine};
  }

  std::unique_ptr<Queue> OpenQueue() override {
    return std::make_unique<CudaQueue>(arena_, kernel_);
  }

 private:
  CUfunction kernel_ = nullptr;
  CUdeviceptr arena_ = 0;
};

}  // namespace

std::unique_ptr<Device> OpenDevice(size_t arena_bytes) {
  return std::make_unique<CudaDevice>(arena_bytes);
}
