#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "record/recorder/loaded.h"
#include "record/recorder/memo.h"
#include "record/recorder/origins/frame_rule.h"

namespace gpurec::recorder {

// Walks one thread's native stack. It keeps the rule for each return address, so a frame that it
// has seen costs a few loads, all within the thread's stack.
// Threads: the thread that made it. May throw std::bad_alloc.
class Unwinder {
 public:
  Unwinder();

  // Each fills `calls` with an address within each frame's call, from its own caller outwards, and
  // returns how many there are. It ends before the first frame in `stop`, which may be null.

  // Empty on a stack that is not the thread's own, past an intricate frame, and except on x86-64.
  // `epoch` must change when the same addresses may come to mean other code.
  std::optional<size_t> WalkQuickly(std::span<uintptr_t> calls, const LoadedObject* stop,
                                    uint64_t epoch);

  // By the compiler's runtime, which takes microseconds.
  static size_t WalkFully(std::span<uintptr_t> calls, const LoadedObject* stop);

 private:
  Memo<FrameRule> rules_;
  uintptr_t stack_low_ = 0;
  uintptr_t stack_high_ = 0;
};

}  // namespace gpurec::recorder
