#pragma once

#include <algorithm>
#include <map>

#include "record/ring/reader.h"
#include "trace/format/coding.h"

namespace gpurec::collector {

// How much of one ring a trace holds, by the trace's own account. The ring's account lags when a
// collector dies between writing a chunk and releasing its blocks; this keeps such records from
// being taken twice.
class Progress {
 public:
  void Observe(const format::Strand& strand) {
    constexpr size_t kMaxSlots = ring::kMaxRingBytes / ring::kBlockBytes;
    if (strand.sequence != 0 && strand.slot < kMaxSlots) latest_[strand.slot] = strand;
  }

  // How many bytes at the start of `extent` the trace already has.
  uint32_t Stored(const ring::Extent& extent) const {
    const auto found = latest_.find(extent.slot);
    if (found == latest_.end() || found->second.sequence < extent.sequence) return 0;
    if (found->second.sequence > extent.sequence) return extent.end - extent.begin;
    return std::clamp(found->second.end, extent.begin, extent.end) - extent.begin;
  }

 private:
  std::map<uint32_t, format::Strand> latest_;  // By slot.
};

inline format::Strand StrandOf(const ring::Extent& extent, uint32_t thread) {
  return {.thread = thread, .slot = extent.slot, .sequence = extent.sequence, .end = extent.end};
}

}  // namespace gpurec::collector
