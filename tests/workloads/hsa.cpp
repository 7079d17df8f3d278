#include "workloads/gpu.h"
#include "workloads/hsa_device.h"

namespace workload {
namespace {

// Every other launch has a completion signal, and each wait checks that all of those have fired.
class HsaStream final : public Stream {
 public:
  explicit HsaStream(const HsaDevice& device) : device_(device) {}

  void Launch(const std::string& kernel) override {
    Write(kernel);
    queue_.Ring();
  }

  void Hang() override { Launch("spin"); }

  void Synchronize() override {
    queue_.Synchronize();
    launched_.RequireFired();
  }

  // A packet cannot be refused, but a copy can.
  void LaunchBadly() override {
    const HsaSignal done;
    if (hsa_amd_memory_async_copy(nullptr, device_.gpu.handle, this, device_.cpu.handle, 1, 0,
                                  nullptr, done.handle()) == HSA_STATUS_SUCCESS) {
      throw std::runtime_error("a bad copy was taken");
    }
  }

  // As HIP replays a graph: its packets, and then one doorbell.
  void Replay(int times) override {
    for (int done = 0; done < times; ++done) {
      for (const char* kernel : {"tick", "tock", "tick"}) Write(kernel);
      queue_.Ring();
    }
  }

  void RoundTrip(size_t bytes) override {
    const hsa_agent_t cpu = device_.cpu.handle;
    const hsa_agent_t gpu = device_.gpu.handle;
    void* buffer = device_.gpu.Allocate(bytes);
    auto* host = static_cast<char*>(device_.cpu.Allocate(bytes));
    std::fill_n(host, bytes, kWrittenByte);
    Check(hsa_amd_agents_allow_access(1, &gpu, nullptr, host));
    Check(hsa_amd_memory_fill(buffer, kFillByte * 0x01010101U, bytes / 4));
    const HsaSignal written;
    const HsaSignal read;
    const hsa_signal_t first = written.Expect();
    Check(hsa_amd_memory_async_copy(buffer, gpu, host, cpu, bytes / 2, 0, nullptr, first));
    Check(hsa_amd_memory_async_copy(host, cpu, buffer, gpu, bytes, 1, &first, read.Expect()));
    read.Wait();
    written.RequireFired();
    CheckRoundTrip({host, bytes});
    Check(hsa_amd_memory_pool_free(buffer));
    Check(hsa_amd_memory_pool_free(host));
  }

 private:
  void Write(const std::string& kernel) {
    queue_.Write(device_.code.Kernel(kernel),
                 launches_++ % 2 == 0 ? launched_.Expect() : hsa_signal_t());
  }

  const HsaDevice& device_;
  HsaSignal launched_;
  HsaQueue queue_{device_.gpu.handle};
  uint64_t launches_ = 0;
};

}  // namespace

std::unique_ptr<Stream> OpenStream() {
  static const HsaDevice device;
  return std::make_unique<HsaStream>(device);
}

}  // namespace workload
