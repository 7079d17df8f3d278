#include "record/sources/rocprofiler/scratch.h"

#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::rocprofiler {

using event::ScratchOp;

void Scratch::Listen(HsaApiTable& root) {
  if (root.version.major_id != HSA_API_TABLE_MAJOR_VERSION || root.tools_ == nullptr ||
      root.tools_->version.major_id != HSA_TOOLS_API_TABLE_MAJOR_VERSION) {
    recorder_.Note(
        "scratch is not recorded: ROCr's tables are newer than this gpurec knows; upgrade gpurec");
    return;
  }
#define GPUREC_HOOK_PAIR(name, op)                                              \
  Hook<&ToolsApiTable::hsa_amd_tool_scratch_event_##name##_start_fn,            \
       &hsa_amd_tool_event_t::scratch_##name##_start, op, false>(*root.tools_); \
  Hook<&ToolsApiTable::hsa_amd_tool_scratch_event_##name##_end_fn,              \
       &hsa_amd_tool_event_t::scratch_##name##_end, op, true>(*root.tools_)
  GPUREC_HOOK_PAIR(alloc, ScratchOp::kAlloc);
  GPUREC_HOOK_PAIR(free, ScratchOp::kFree);
  GPUREC_HOOK_PAIR(async_reclaim, ScratchOp::kReclaim);
}

template <auto kEntry, auto kGiven, ScratchOp kOp, bool kIsEnd>
void Scratch::Hook(ToolsApiTable& table) {
  static constinit Scratch* self = nullptr;
  static constinit hsa_amd_tool_event earlier = nullptr;
  const hsa_amd_tool_event ours = [](hsa_amd_tool_event_t event) {
    const auto& given = *(event.*kGiven);
    event::Scratch seen{.end = self->recorder_.clock().Now(), .op = kOp};
    if ((given.flags & HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_USE_ONCE) != 0)
      seen.flags |= event::Scratch::kUseOnce;
    if ((given.flags & HSA_AMD_EVENT_SCRATCH_ALLOC_FLAG_ALT) != 0)
      seen.flags |= event::Scratch::kAlternate;
    if constexpr (kOp == ScratchOp::kAlloc && kIsEnd) {
      seen.dispatch = given.dispatch_id + 1;
      seen.bytes = given.size;
      seen.slots = given.num_slots;
    }
    recorder::Guarded(self->recorder_, [&] { self->OnEvent(given.queue->id, seen, kIsEnd); });
    return earlier != nullptr ? earlier(event) : HSA_STATUS_SUCCESS;
  };
  if (table.*kEntry == ours) return;
  self = this;
  earlier = std::exchange(table.*kEntry, ours);
}

void Scratch::OnEvent(uint64_t queue_id, event::Scratch seen, bool is_end) {
  const std::scoped_lock lock(mutex_);
  Queue& queue = queues_[queue_id];
  const auto began = [&](ScratchOp op) -> auto& {
    return queue.began[static_cast<size_t>(op) - 1];
  };
  if (!is_end) {
    began(seen.op) = seen.end;
    return;
  }
  if (!began(seen.op)) recorder_.Lose(event::LossKind::kStrayScratch, 1);
  seen.start = std::exchange(began(seen.op), std::nullopt).value_or(seen.end);
  event::Scratch& block = queue.blocks[(seen.flags & event::Scratch::kAlternate) != 0 ? 1 : 0];
  if (seen.op == ScratchOp::kAlloc) {
    Release(queue, block, {.start = seen.start, .end = seen.start, .op = ScratchOp::kFree});
    queue.waiting.push_back(block = seen);
  } else if (!began(ScratchOp::kReclaim)) {  // A free inside a reclaim is a part of that.
    Release(queue, block, seen);
  }
  while (!queue.waiting.empty() && queue.waiting.front().op != ScratchOp::kAlloc)
    ReportFirst(queue);
}

void Scratch::Release(Queue& queue, event::Scratch& block, event::Scratch how) {
  how.bytes = std::exchange(block.bytes, 0);
  how.flags = block.flags;
  if (how.bytes > 0) queue.waiting.push_back(how);
}

// A queue runs its kernels in order, and stands still while it waits for scratch.
void Scratch::BeforeResult(rocprofiler_queue_id_t queue_id, Time launched,
                           const event::Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  Queue& queue = queues_[queue_id.handle];
  queue.device = kernel.device;
  while (!queue.waiting.empty()) {
    event::Scratch& first = queue.waiting.front();
    if (first.op == ScratchOp::kAlloc) {
      if (first.start > kernel.end) return;
      queue.stream = kernel.stream;
      if (first.start >= launched) first.launch = kernel.launch;
    }
    ReportFirst(queue);
  }
}

void Scratch::GiveUpUntil(Time time) {
  const std::scoped_lock lock(mutex_);
  for (auto& [id, queue] : queues_) {
    while (!queue.waiting.empty() && queue.waiting.front().start < time) ReportFirst(queue);
  }
}

void Scratch::ReportFirst(Queue& queue) {
  event::Scratch& first = queue.waiting.front();
  first.device = queue.device != event::DeviceId::kNone ? queue.device : places_.OnlyDevice();
  first.stream = queue.stream;
  recorder_.Report(first);
  queue.waiting.pop_front();
}

}  // namespace gpurec::rocprofiler
