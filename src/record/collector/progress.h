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

  // Calls `visit` with the strands and the events of `piece` that the trace lacks. False if the
  // piece is damaged.
  template <class Visit>
  bool ForEachFresh(const ring::Piece& piece, Visit visit) const {
    const ring::Extent& extent = piece.extent;
    const auto turn = [&](uint32_t thread) {
      visit(format::Strand{
          .thread = thread, .slot = extent.slot, .sequence = extent.sequence, .end = extent.end});
    };
    return piece.intact &&
           ring::ForEachRecord(ByteView(piece.records).subspan(Stored(extent)), turn, visit);
  }

 private:
  // How many bytes at the start of `extent` the trace already has.
  uint32_t Stored(const ring::Extent& extent) const {
    const auto found = latest_.find(extent.slot);
    if (found == latest_.end() || found->second.sequence < extent.sequence) return 0;
    if (found->second.sequence > extent.sequence) return extent.end - extent.begin;
    return std::clamp(found->second.end, extent.begin, extent.end) - extent.begin;
  }

  std::map<uint32_t, format::Strand> latest_;  // By slot.
};

}  // namespace gpurec::collector
