#pragma once

#include <unordered_map>
#include <vector>

#include "trace/event/events.h"

namespace gpurec::collector {

// The allocations of one process that have not been freed. Past its limit it forgets the smallest:
// the oldest are a model's weights, and it is a leak of small blocks that fills the table.
// Threads: one at a time.
class LiveAllocations {
 public:
  static constexpr size_t kMaxCount = size_t{1} << 17;

  void Add(const event::Alloc& alloc);
  void Remove(event::AllocationId id);

  // The oldest first.
  std::vector<event::Alloc> Sorted() const;

  // How many it has forgotten and not seen freed since.
  uint64_t omitted() const { return omitted_; }

  // For those that a collector before this one forgot.
  void Omit(uint64_t count) { omitted_ = count; }

 private:
  std::vector<event::Alloc> All() const;

  std::unordered_map<event::AllocationId, event::Alloc> kept_;
  uint64_t omitted_ = 0;

  // A free of any other id is of an allocation that was made before the recording.
  event::AllocationId lowest_omitted_{UINT64_MAX};
  event::AllocationId highest_omitted_{};
};

}  // namespace gpurec::collector
