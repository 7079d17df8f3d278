#pragma once

#include <array>
#include <optional>

#include "record/sources/hsa/queues/queue.h"

namespace gpurec::hsa {

// One of the runtime's six scratch events, copied from its stack.
struct ScratchEvent {
  // Nothing for a kind that we do not know.
  static std::optional<ScratchEvent> From(hsa_amd_tool_event_t event);

  const hsa_queue_t* queue = nullptr;
  event::ScratchOp op{};
  bool is_end = false;
  uint8_t flags = 0;  // As in event::Scratch.
  uint64_t dispatch = 0;
  uint64_t bytes = 0;
  uint64_t slots = 0;
};

// The scratch of one queue: a main block and an alternate one. Frees come with no size, and
// depending on the runtime's release, with no event or with two. What is recorded has exactly one
// free or reclaim for each allocation, with its size.
// Ownership: borrows both arguments.
// Threads: any, with the lock on results.
class Scratch {
 public:
  Scratch(recorder::Recorder& recorder, const Queue& queue) : recorder_(recorder), queue_(queue) {}

  // False for an end with no start, which is recorded all the same, as taking no time.
  bool Add(const ScratchEvent& event, Time now);

  // The runtime tells of a failed allocation as of any other, and only then fails the queue.
  void OnOutOfMemory(Time now) { Release(blocks_[0], event::ScratchOp::kFree, now, now); }

  void OnQueueGone(Time now);

 private:
  struct Block {
    uint64_t bytes = 0;
    uint8_t flags = 0;
    std::optional<Time> freeing;  // Since when, as is the next.
    std::optional<Time> reclaiming;
  };

  void BeginAllocation(uint64_t dispatch);
  void EndAllocation(Block& block, const ScratchEvent& event, Time start, Time end);
  void Release(Block& block, event::ScratchOp op, Time start, Time end);

  recorder::Recorder& recorder_;
  const Queue& queue_;
  std::array<Block, 2> blocks_;
  std::optional<Time> allocating_;  // Only its end says which block.
  Dispatch* cause_ = nullptr;
};

}  // namespace gpurec::hsa
