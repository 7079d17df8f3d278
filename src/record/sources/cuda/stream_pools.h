#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "record/sources/cuda/devices.h"

namespace gpurec::cuda {

// Follows the driver's stream-ordered pools. What the program takes from one is at the level
// `pool`. What the pool holds is its backing, which the driver tells of only when it is asked.
// Ownership: borrows all its arguments.
// Threads: those of the program. May throw std::bad_alloc.
class StreamPools {
 public:
  StreamPools(const Driver& driver, recorder::Recorder& recorder, Devices& devices)
      : driver_(driver), recorder_(recorder), devices_(devices) {}

  // The pool of an address that was just handed out, for which it may have grown.
  std::optional<event::PoolId> Take(CUdeviceptr address);

  // After a wait or a trim, when pools give back what they do not use.
  void Settle();

  // Before the handle is destroyed.
  void Forget(CUmemoryPool handle);

 private:
  struct Block {
    event::AllocationId id{};
    uint64_t bytes = 0;
  };

  struct Pool {
    event::PoolId used{};
    event::PoolId backing{};
    uint64_t reserved = 0;
    std::vector<Block> blocks;  // One for each time that it grew.
  };

  Pool Define(const PoolMemory& found);
  void Resize(Pool& pool, uint64_t reserved);

  const Driver& driver_;
  recorder::Recorder& recorder_;
  Devices& devices_;
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::map<CUmemoryPool, Pool> pools_;
  std::map<std::pair<event::Memory, event::DeviceId>, int> namesakes_;
};

}  // namespace gpurec::cuda
