#pragma once

#include <map>
#include <mutex>

#include "record/sources/common/allocations.h"

namespace gpurec::sources {

// Memory that is made by handle and then mapped. It lasts until it is both released and unmapped.
// A handle that is not known may be another process's, and is passed over.
// Ownership: borrows `recorder`.
// Threads: any, under short locks. May throw std::bad_alloc.
class VirtualMemory {
 public:
  explicit VirtualMemory(recorder::Recorder& recorder) : handles_(recorder) {}

  // Each mapping holds a reference.
  Allocations& handles() { return handles_; }

  void Map(uint64_t address, uint64_t handle) {
    const std::scoped_lock lock(mutex_);
    if (handles_.Retain(handle)) mappings_[address] = handle;
  }

  void Unmap(uint64_t address, uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (auto at = mappings_.lower_bound(address);
         at != mappings_.end() && at->first - address < bytes; at = mappings_.erase(at)) {
      handles_.ReleaseIfKnown(at->second);
    }
  }

 private:
  Allocations handles_;
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> mappings_;
};

}  // namespace gpurec::sources
