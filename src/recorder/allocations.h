#pragma once

#include <mutex>
#include <unordered_map>

#include "recorder/recorder.h"

namespace gpurec::recorder {

// The live allocations of one space of addresses or handles, so that a free finds its allocation.
// A free with none, and an address that comes again with no free, are counted.
// Ownership: borrows `recorder`.
// Threads: any, under a short lock. May throw std::bad_alloc.
class Allocations {
 public:
  explicit Allocations(Recorder& recorder) : recorder_(recorder) {}

  // It starts with one reference. `owner` is whatever may take it along when it goes.
  void Add(event::PoolId pool, uint64_t address, uint64_t bytes, const void* owner = nullptr);

  // False if it is not there.
  bool Retain(uint64_t address);

  // Frees it with its last reference. Call it before the address can be handed out again.
  void Release(uint64_t address);

  // The same, for an address that need not be ours.
  bool ReleaseIfKnown(uint64_t address);

  void FreeAllOf(const void* owner);

 private:
  struct Live {
    event::AllocationId id{};
    const void* owner = nullptr;
    uint64_t references = 1;
  };

  Recorder& recorder_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Live> live_;
};

}  // namespace gpurec::recorder
