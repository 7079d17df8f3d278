#include "workloads/cuda_module.h"
#include "workloads/gpu.h"

namespace workload {
namespace {

class CudaStream final : public Stream {
 public:
  explicit CudaStream(const CudaModule& shared) : shared_(shared) {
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

  const CudaModule& shared_;
  CUstream stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Stream> OpenStream() {
  static const CudaModule shared;
  return std::make_unique<CudaStream>(shared);
}

}  // namespace workload
