#include "record/sources/cuda/scratch.h"

#include <algorithm>
#include <utility>

namespace gpurec::cuda {

void Scratch::Check(CUcontext context, event::Scratch call) {
  const std::optional<size_t> stack_bytes = driver_.StackBytes();
  if (!stack_bytes) return;
  const uint64_t threads = driver_.ResidentThreads();
  const std::scoped_lock lock(mutex_);
  Context& known = contexts_[context];
  known.threads = threads;
  known.device = call.device;
  call.op =
      *stack_bytes > known.stack_bytes ? event::ScratchOp::kAlloc : event::ScratchOp::kReclaim;
  Resize(known, *stack_bytes, call);
}

void Scratch::OnContextEnd(CUcontext context) {
  const Time now = recorder_.clock().Now();
  const std::scoped_lock lock(mutex_);
  if (const auto ended = contexts_.extract(context)) {
    Resize(
        ended.mapped(), 0,
        {.start = now, .end = now, .device = ended.mapped().device, .op = event::ScratchOp::kFree});
  }
}

// What every context has from its start is not counted.
void Scratch::Resize(Context& context, size_t stack_bytes, event::Scratch change) {
  constexpr uint64_t kWarpThreads = 32;
  const size_t after = std::max(stack_bytes, kDefaultStackBytes);
  const size_t before = std::exchange(context.stack_bytes, after);
  change.bytes = (std::max(before, after) - std::min(before, after)) * context.threads;
  change.slots = context.threads / kWarpThreads;
  if (change.bytes != 0) recorder_.Report(change);
}

}  // namespace gpurec::cuda
