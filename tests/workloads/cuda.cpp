// The driver API with PTX, so that one binary runs on a GPU and on the stand-in, with no nvcc.

#include <cuda.h>

#include <stdexcept>

#include "workloads/gpu.h"

namespace workload {
namespace {

constexpr const char* kPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry tick() { ret; }
.visible .entry tock() { ret; }
.visible .entry spin() {
  .reg .u64 now;
  .reg .pred again;
LOOP:
  mov.u64 now, %globaltimer;
  setp.ne.u64 again, now, 0;
  @again bra LOOP;
  ret;
}
)";

void Check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

struct Shared {
  CUcontext context = nullptr;
  CUmodule module = nullptr;

  Shared() {
    Check(cuInit(0));
    Check(cuDevicePrimaryCtxRetain(&context, 0));
    Check(cuCtxSetCurrent(context));
    Check(cuModuleLoadData(&module, kPtx));
    // Loading a kernel for the first time would wait for one that spins.
    for (const char* name : {"tick", "tock", "spin"}) Function(name);
  }

  CUfunction Function(const std::string& name) const {
    CUfunction function = nullptr;
    Check(cuModuleGetFunction(&function, module, name.c_str()));
    return function;
  }
};

class CudaStream final : public Stream {
 public:
  explicit CudaStream(const Shared& shared) : shared_(shared) {
    Check(cuCtxSetCurrent(shared.context));
    Check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override { cuStreamDestroy(stream_); }

  void Launch(const std::string& kernel) override { Check(Start(kernel, 32)); }
  void Hang() override { Launch("spin"); }
  void Synchronize() override { Check(cuStreamSynchronize(stream_)); }

  void LaunchBadly() override {
    if (Start("tick", 100'000) == CUDA_SUCCESS) throw std::runtime_error("a bad launch was taken");
  }

  void Replay(int times) override {
    CUgraph graph = nullptr;
    CUgraphExec exec = nullptr;
    Check(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (const char* kernel : {"tick", "tock", "tick"}) Launch(kernel);
    Check(cuStreamEndCapture(stream_, &graph));
    Check(cuGraphInstantiateWithFlags(&exec, graph, 0));
    for (int done = 0; done < times; ++done) Check(cuGraphLaunch(exec, stream_));
  }

  void RoundTrip(size_t bytes) override {
    CUdeviceptr buffer = 0;
    std::string host(bytes, kWrittenByte);
    Check(cuMemAlloc(&buffer, bytes));
    Check(cuMemsetD8Async(buffer, kFillByte, bytes, stream_));
    Check(cuMemcpyHtoDAsync(buffer, host.data(), bytes / 2, stream_));
    Check(cuMemcpyDtoHAsync(host.data(), buffer, bytes, stream_));
    Synchronize();
    Check(cuMemFree(buffer));
    CheckRoundTrip(host);
  }

 private:
  CUresult Start(const std::string& kernel, unsigned threads) {
    Check(cuCtxSetCurrent(shared_.context));
    return cuLaunchKernel(shared_.Function(kernel), 2, 1, 1, threads, 1, 1, 0, stream_, nullptr,
                          nullptr);
  }

  const Shared& shared_;
  CUstream stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Stream> OpenStream() {
  static const Shared shared;
  return std::make_unique<CudaStream>(shared);
}

}  // namespace workload
