#pragma once

#include <span>

#include "base/mapping.h"
#include "record/sources/cuda/stamps/api.h"
#include "record/sources/cuda/stamps/device/arena.h"

namespace gpurec::cuda::stamps {

// A word for the GPU to store, as event::Progress says, in one of the process's slots. 0 is none.
struct ProgressMark {
  static constexpr size_t kSlots = 128;

  size_t slot = 0;
  uint64_t word = 0;
};

// Queues stamps and progress marks on the streams of one context. It has one megabyte on the device
// and one on the host, and a lease holds the same words of both. The host's part is our own memory,
// so it can be read whatever has become of the context. No call waits for the GPU.
// Ownership: borrows `tools`. What it has on the device goes with the context.
// Threads: any, with that context current and the stream not capturing.
class Stamper {
 public:
  using Lease = Arena::Lease;

  // Loading code may wait for the GPU, so this must come before the context's first work. Throws
  // Error.
  explicit Stamper(const Tools& tools);

  // Whether the current context is the one that it was made for. A handle can come back as another.
  bool IsCurrent() const;

  // With room for `stamps`. Null if all are lent.
  Lease Lend(size_t stamps);

  // These return false if the driver refused, and has queued nothing.
  bool Stamp(CUstream stream, const Lease& lease) const;
  bool Gate(CUstream stream, const Lease& lease) const;
  bool LaunchEmpty(CUstream stream) const;
  bool Mark(CUstream stream, ProgressMark mark) const;

  // Brings the stamps of `from` to the host, in `to`, and leaves a mark.
  bool Close(CUstream stream, const Lease& from, const Lease& to, ProgressMark mark) const;

  void OpenGate(const Lease& lease) const { HostWord(lease->first + kGate).store(1); }

  // 0 until the GPU has run the Close. The stamps can then be read.
  uint64_t ClosedAt(const Lease& lease) const { return HostWord(lease->first + kClosed).load(); }
  std::span<const uint64_t> Stamps(const Lease& lease) const;

  // For the nodes of a graph.
  CUdeviceptr AddressOfStamp(const Lease& lease, size_t index) const;
  CUfunction stamp_kernel() const { return stamp_; }
  CUfunction empty_kernel() const { return empty_; }

  std::span<const std::atomic<uint64_t>> marks() const { return marks_; }

 private:
  enum LeaseWord : uint8_t { kClosed, kGate, kFirstStamp };
  static constexpr size_t kWords = size_t{1} << 17;

  CUdeviceptr Pin(std::span<uint8_t> memory) const;
  void PlaceMarks();
  uint64_t* HostWords() const { return reinterpret_cast<uint64_t*>(host_.bytes().data()); }
  std::atomic_ref<uint64_t> HostWord(size_t index) const {
    return std::atomic_ref(HostWords()[index]);
  }
  template <class... Arguments>
  bool Launch(CUfunction kernel, unsigned threads, CUstream stream, Arguments... arguments) const;

  const Tools& tools_;
  unsigned long long context_id_ = 0;
  Mapping host_ = Mapping::Anonymous(kWords * sizeof(uint64_t));
  Arena arena_{kWords};
  Lease own_marks_;  // Only where the run's shared memory cannot be pinned.
  std::span<std::atomic<uint64_t>> marks_;
  CUdeviceptr device_ = 0;
  CUdeviceptr host_on_device_ = 0;
  CUdeviceptr marks_on_device_ = 0;
  CUfunction stamp_ = nullptr;
  CUfunction bracket_ = nullptr;
  CUfunction empty_ = nullptr;
};

}  // namespace gpurec::cuda::stamps
