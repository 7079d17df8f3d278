#pragma once

#include <array>
#include <map>
#include <utility>

#include "trace/event/events.h"

namespace gpurec::imports {

// The scratch that the queues of one process hold. A profiler tells of a free with no size, and
// sometimes with no device, so those are taken from the allocation.
class ScratchBlocks {
 public:
  // Events come in order of time.
  void Complete(event::Scratch& scratch) {
    if (queues_.size() == kMaxQueues && !queues_.contains(scratch.stream)) return;
    Queue& queue = queues_[scratch.stream];
    if (scratch.device == event::DeviceId::kNone) scratch.device = queue.device;
    queue.device = scratch.device;
    uint64_t& held = queue.bytes[(scratch.flags & event::Scratch::kAlternate) != 0 ? 1 : 0];
    if (scratch.op == event::ScratchOp::kAlloc) {
      held = scratch.bytes;
    } else if (const uint64_t freed = std::exchange(held, 0); scratch.bytes == 0) {
      scratch.bytes = freed;
    }
  }

 private:
  static constexpr size_t kMaxQueues = 4096;

  struct Queue {
    event::DeviceId device{};
    std::array<uint64_t, 2> bytes{};  // Of its main block and its alternate one.
  };

  std::map<event::StreamId, Queue> queues_;
};

}  // namespace gpurec::imports
