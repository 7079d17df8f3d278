#pragma once

#include <map>
#include <mutex>

#include "record/sources/cuda/driver.h"

namespace gpurec::cuda {

// Records the local memory that the driver sets aside for every thread that a device can hold. It
// grows, with no word to the program, when a kernel needs a larger stack than any before it.
// Ownership: borrows both arguments.
// Threads: those of the program. May throw std::bad_alloc.
class Scratch {
 public:
  // Growth stalls its launch for a millisecond or more, so a quicker one needs no Check.
  static constexpr auto kShortestStall = std::chrono::microseconds(100);

  Scratch(const Driver& driver, recorder::Recorder& recorder)
      : driver_(driver), recorder_(recorder) {}

  // After a call on this thread's current context. `call` says all but the op and the size.
  void Check(CUcontext context, event::Scratch call);

  void OnContextEnd(CUcontext context);

 private:
  static constexpr size_t kDefaultStackBytes = 1024;

  struct Context {
    size_t stack_bytes = kDefaultStackBytes;
    uint64_t threads = 0;
    event::DeviceId device{};
  };

  void Resize(Context& context, size_t stack_bytes, event::Scratch change);

  const Driver& driver_;
  recorder::Recorder& recorder_;
  std::mutex mutex_;
  std::map<CUcontext, Context> contexts_;
};

}  // namespace gpurec::cuda
