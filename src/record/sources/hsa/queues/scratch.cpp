#include "record/sources/hsa/queues/scratch.h"

#include <utility>

namespace gpurec::hsa {
namespace {

using event::ScratchOp;

template <class Given>
ScratchEvent Copy(const Given& given, ScratchOp op, bool is_end) {
  const bool once = (given.flags & HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_USE_ONCE) != 0;
  const bool alternate = (given.flags & HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_ALT) != 0;
  ScratchEvent copy{.queue = given.queue,
                    .op = op,
                    .is_end = is_end,
                    .flags = static_cast<uint8_t>((once ? event::Scratch::kUseOnce : 0) |
                                                  (alternate ? event::Scratch::kAlternate : 0))};
  if constexpr (requires { given.dispatch_id; }) copy.dispatch = given.dispatch_id;
  if constexpr (requires { given.size; }) {
    copy.bytes = given.size;
    copy.slots = given.num_slots;
  }
  return copy;
}

}  // namespace

std::optional<ScratchEvent> ScratchEvent::From(hsa_amd_tool_event_t event) {
  if (event.none == nullptr) return std::nullopt;
  // A later runtime's kind may be no value of our enum.
  std::underlying_type_t<hsa_amd_tool_event_kind_t> kind = 0;
  std::memcpy(&kind, &event.none->kind, sizeof(kind));
  switch (kind) {
    case HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_START:
      return Copy(*event.scratch_alloc_start, ScratchOp::kAlloc, false);
    case HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_END:
      return Copy(*event.scratch_alloc_end, ScratchOp::kAlloc, true);
    case HSA_AMD_TOOL_EVENT_SCRATCH_FREE_START:
      return Copy(*event.scratch_free_start, ScratchOp::kFree, false);
    case HSA_AMD_TOOL_EVENT_SCRATCH_FREE_END:
      return Copy(*event.scratch_free_end, ScratchOp::kFree, true);
    case HSA_AMD_TOOL_EVENT_SCRATCH_ASYNC_RECLAIM_START:
      return Copy(*event.scratch_async_reclaim_start, ScratchOp::kReclaim, false);
    case HSA_AMD_TOOL_EVENT_SCRATCH_ASYNC_RECLAIM_END:
      return Copy(*event.scratch_async_reclaim_end, ScratchOp::kReclaim, true);
    default: return std::nullopt;
  }
}

bool Scratch::Add(const ScratchEvent& event, Time now) {
  Block& block = blocks_[(event.flags & event::Scratch::kAlternate) != 0 ? 1 : 0];
  const bool allocates = event.op == ScratchOp::kAlloc;
  std::optional<Time>& releasing = event.op == ScratchOp::kFree ? block.freeing : block.reclaiming;
  std::optional<Time>& since = allocates ? allocating_ : releasing;
  if (!event.is_end) {
    since = now;
    if (allocates) BeginAllocation(event.dispatch);
    return true;
  }
  const std::optional<Time> start = std::exchange(since, std::nullopt);
  if (allocates) {
    EndAllocation(block, event, start.value_or(now), now);
  } else if (!block.reclaiming) {  // A free inside a reclaim is a part of that.
    Release(block, event.op, start.value_or(now), now);
  }
  return start.has_value();
}

void Scratch::OnQueueGone(Time now) {
  for (Block& block : blocks_) Release(block, ScratchOp::kFree, now, now);
}

// The runtime lets the kernel run before it sends the end, and a reader can join the two only
// while the launch has no result.
void Scratch::BeginAllocation(uint64_t dispatch) {
  if (cause_ != nullptr) cause_->held = false;
  cause_ = queue_.WaitingAt(dispatch);
  if (cause_ != nullptr) cause_->held = true;
}

void Scratch::EndAllocation(Block& block, const ScratchEvent& event, Time start, Time end) {
  Release(block, ScratchOp::kFree, start, start);
  block.bytes = event.bytes;
  block.flags = event.flags;
  Dispatch* cause = std::exchange(cause_, nullptr);
  recorder_.Report(
      event::Scratch{.start = start,
                     .end = end,
                     .dispatch = event.dispatch + 1,
                     .bytes = event.bytes,
                     .slots = event.slots,
                     .device = queue_.device(),
                     .stream = queue_.stream(),
                     .op = ScratchOp::kAlloc,
                     .flags = event.flags,
                     .launch = cause != nullptr ? cause->kernel.launch : event::LaunchId::kNone});
  if (cause != nullptr) cause->held = false;
}

void Scratch::Release(Block& block, ScratchOp op, Time start, Time end) {
  if (block.bytes == 0) return;
  recorder_.Report(event::Scratch{.start = start,
                                  .end = end,
                                  .bytes = std::exchange(block.bytes, 0),
                                  .device = queue_.device(),
                                  .stream = queue_.stream(),
                                  .op = op,
                                  .flags = block.flags});
}

}  // namespace gpurec::hsa
