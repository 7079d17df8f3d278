// A mock of AMD's kernel driver and of two gfx90a GPUs. With it in LD_PRELOAD, AMD's own ROCr and
// HIP run on a machine that has neither. One thread plays the GPUs: it takes packets from the
// runtime's rings, moves bytes, writes times into signals and raises their events.
//
// KFD_LOG names a file that gets a line for all that they do:
//   kernel NAME NANOSECONDS    A dispatch that has ended, but for those of ROCr's own copy kernels.
//   copy - BYTES               One command of a copy engine.
//   scratch NAME BYTES         A kernel has had to wait for so much scratch for each thread.

#pragma once

#include <hsa.h>
#include <linux/kfd_ioctl.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

namespace kfd {

// The GPUs share the host's addresses.
template <class Value>
Value* At(uint64_t address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Their clock, which has an origin of its own.
using Ticks = std::chrono::duration<uint64_t, std::ratio<1, 100'000'000>>;
Ticks Now();

void RaiseEvent(uint32_t id);
void Log(std::string_view what, std::string_view name, uint64_t amount);
[[noreturn]] void Unsupported(std::string_view what, uint64_t code);

// Reads one ring.
// Threads: the GPUs' own, and never after the runtime has destroyed the queue.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  // Does a little work, and never waits. False if it could do none.
  virtual bool Step() = 0;
};

std::unique_ptr<Engine> MakeComputeEngine(const kfd_ioctl_create_queue_args& queue);
std::unique_ptr<Engine> MakeCopyEngine(const kfd_ioctl_create_queue_args& queue);

// Empty for one of ROCr's own.
std::string_view NameOfKernel(const hsa_kernel_dispatch_packet_t& packet);

// Has the effect of a kernel that the mock knows by name, and gives the time that it is to take.
Ticks RunKernel(const hsa_kernel_dispatch_packet_t& packet);

}  // namespace kfd
