#pragma once

#include "record/recorder/origins/onlooker.h"
#include "record/recorder/origins/stacks.h"
#include "record/sources/host/blocked_unwinder.h"

namespace gpurec::host {

// Gives ids to the stacks of other threads. Once samples have had their share of the limits, a new
// stack ends where the known ones do.
// Threads: one at a time. May throw std::bad_alloc.
class SampledStacks {
 public:
  // kNone if it has no frames, or they would not hold still.
  event::PathId Interpreted(const recorder::Onlooker& onlooker,
                            const recorder::Interpreter::Thread& thread);

  // Adds to `outer`. Under interpreted frames it stops at the `interpreter`, which may be null.
  event::PathId Native(event::PathId outer, const Task& task,
                       const recorder::Interpreter* interpreter);

 private:
  template <class Frame, class Describe>
  event::PathId Intern(event::PathId outer, std::span<Frame> frames, uint64_t seed,
                       event::SiteKind kind, Describe describe);

  recorder::Peeker peeker_;
  BlockedUnwinder unwinder_;
  recorder::Memo<event::PathId> paths_;
  std::array<uintptr_t, recorder::Stacks::kMaxDepth> calls_;
  std::array<recorder::Interpreter::Frame, recorder::Stacks::kMaxDepth> frames_;
};

}  // namespace gpurec::host
