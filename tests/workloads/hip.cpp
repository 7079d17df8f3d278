#include <algorithm>

#include "workloads/gpu.h"
#include "workloads/hip_device.h"

namespace workload {
namespace {

class HipStream final : public Stream {
 public:
  ~HipStream() override { std::ignore = hipStreamDestroy(stream_); }

  void Launch(const std::string& kernel) override {
    workload::Launch(kernel == "tick" ? tick : tock, 2, 32, stream_);
  }

  void Hang() override { workload::Launch(spin, 2, 32, stream_); }

  void Synchronize() override { Check(hipStreamSynchronize(stream_)); }

  void LaunchBadly() override {
    if (hipLaunchKernel(&tick, 2, 1 << 20, nullptr, 0, stream_) == hipSuccess) {
      throw std::runtime_error("a bad launch was taken");
    }
  }

  void Replay(int times) override {
    hipGraphExec_t graph = Capture(stream_, [&] {
      for (const char* kernel : {"tick", "tock", "tick"}) Launch(kernel);
    });
    for (int done = 0; done < times; ++done) Check(hipGraphLaunch(graph, stream_));
  }

  void RoundTrip(size_t bytes) override {
    void* buffer = nullptr;
    void* pinned = nullptr;
    Check(hipMalloc(&buffer, bytes));
    Check(hipHostMalloc(&pinned, bytes, hipHostMallocDefault));
    auto* host = static_cast<char*>(pinned);
    std::fill_n(host, bytes, kWrittenByte);
    Check(hipMemsetAsync(buffer, kFillByte, bytes, stream_));
    Check(hipMemcpyAsync(buffer, host, bytes / 2, hipMemcpyHostToDevice, stream_));
    Check(hipMemcpyAsync(host, buffer, bytes, hipMemcpyDeviceToHost, stream_));
    Synchronize();
    CheckRoundTrip({host, bytes});
    Check(hipFree(buffer));
    Check(hipHostFree(pinned));
  }

 private:
  hipStream_t stream_ = NewStream();
};

}  // namespace

std::unique_ptr<Stream> OpenStream() { return std::make_unique<HipStream>(); }

}  // namespace workload
