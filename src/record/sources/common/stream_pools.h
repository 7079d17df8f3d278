#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/recorder/recorder.h"

namespace gpurec::sources {

// Follows a driver's stream-ordered pools. What the program takes from one is at the level
// `pool`. What the pool holds is its backing, which the driver tells of only when it is asked.
// Ownership: borrows `recorder`.
// Threads: those of the program. May throw std::bad_alloc.
class StreamPools {
 public:
  using ReservedBytes = std::function<std::optional<uint64_t>(void* handle)>;

  // The names of the pools begin with `api`.
  StreamPools(recorder::Recorder& recorder, const char* api, ReservedBytes reserved_bytes)
      : recorder_(recorder), api_(api), reserved_bytes_(std::move(reserved_bytes)) {}

  // For an address that the pool has just handed out, for which it may have grown.
  event::PoolId Take(void* handle, event::Memory memory, event::DeviceId device);

  // After a wait or a trim, when pools give back what they do not use.
  void Settle();

  // Before the handle is destroyed.
  void Forget(void* handle);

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

  Pool Define(event::Memory memory, event::DeviceId device);
  void Resize(Pool& pool, uint64_t reserved);

  recorder::Recorder& recorder_;
  std::string api_;
  ReservedBytes reserved_bytes_;
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::map<void*, Pool> pools_;
  std::map<std::pair<event::Memory, event::DeviceId>, int> namesakes_;
};

}  // namespace gpurec::sources
