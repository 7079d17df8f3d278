#pragma once

#include <map>
#include <optional>

#include "read/files/capture/record.h"

namespace gpurec::imports {

// Joins the nodes of one process's backward passes to the operators that made them, by PyTorch's
// sequence numbers. Each thread counts its own, and a node does not name its thread as operators
// do, so only the first thread to make any is followed.
// Threads: one at a time.
class ForwardStacks {
 public:
  // What a zone has in its `amount`. `maker` is 0 for a forward operator.
  static uint64_t Pack(uint64_t sequence, uint64_t maker) {
    return ((sequence + 1) << kMakerBits) | (maker & kMakerMask);
  }
  static bool IsANode(const Record& zone) { return (zone.amount & kMakerMask) != 0; }

  // Operators that make no node share the number of the next that does, so the last one holds.
  void Note(const Record& forward, event::PathId stack) {
    if (thread_.value_or(forward.thread) != forward.thread) return;
    thread_ = forward.thread;
    stacks_[forward.amount >> kMakerBits] = stack;
    if (stacks_.size() > kMostKept) stacks_.erase(stacks_.begin());
  }

  event::PathId Find(const Record& node) {
    if (maker_ == 0) maker_ = node.amount & kMakerMask;
    const auto found = stacks_.find(node.amount >> kMakerBits);
    const bool is_known = found != stacks_.end() && maker_ == (node.amount & kMakerMask);
    return is_known ? found->second : event::PathId::kNone;
  }

 private:
  static constexpr int kMakerBits = 16;
  static constexpr uint64_t kMakerMask = (uint64_t{1} << kMakerBits) - 1;
  static constexpr size_t kMostKept = size_t{1} << 16;

  std::optional<ThreadId> thread_;
  uint64_t maker_ = 0;
  std::map<uint64_t, event::PathId> stacks_;
};

}  // namespace gpurec::imports
