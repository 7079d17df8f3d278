#pragma once

#include <atomic>
#include <cstdint>

namespace gpurec::ring {

// What all the rings of a run may take of one file system. A ring is promised its size when it is
// made, and takes pages only as it comes to need them.
// Ownership: lives in the run's shared memory. A process that dies between two steps leaves the
// figures too high, never too low.
// Threads: any, of any process.
struct Budget {
  // Programs need the space too: NCCL and PyTorch's data loaders die without shared memory.
  static constexpr uint64_t kShareOfFreeSpace = 4;

  // False, with nothing taken, if the total would pass `ceiling`.
  bool Take(int64_t bytes, int64_t ceiling) noexcept {
    int64_t before = taken.load(std::memory_order_relaxed);
    while (before + bytes <= ceiling) {
      if (taken.compare_exchange_weak(before, before + bytes)) return true;
    }
    return false;
  }

  int64_t limit;
  std::atomic<int64_t> promised;
  std::atomic<int64_t> taken;
};

}  // namespace gpurec::ring
