#pragma once

#include <span>

#include "record/recorder/loaded.h"
#include "record/recorder/memo.h"
#include "record/recorder/origins/frame_rule.h"
#include "record/recorder/origins/peeker.h"
#include "record/sources/host/task.h"

namespace gpurec::host {

// Walks the native stack of another thread, which is blocked, from the two registers that the
// kernel tells. It ends at a frame that it cannot step over, and finds nothing except on x86-64.
// Threads: one at a time. May throw std::bad_alloc.
class BlockedUnwinder {
 public:
  // As Unwinder::WalkQuickly.
  size_t Walk(const Task& task, std::span<uintptr_t> calls, const recorder::LoadedObject* stop,
              uint64_t epoch);

 private:
  template <class T>
  T At(uintptr_t address) {
    return peeker_.Read<T>(std::bit_cast<const char*>(address), 0);
  }

  uintptr_t FindFramePointer(uintptr_t instruction, uintptr_t stack_pointer);
  uintptr_t CalledFrom(uintptr_t return_address);

  recorder::Peeker peeker_;
  recorder::Memo<recorder::FrameRule> rules_;
};

}  // namespace gpurec::host
