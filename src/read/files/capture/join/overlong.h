#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "read/files/capture/capture.h"

namespace gpurec::imports {

// Clips the operations that outlast many later kernels of their own stream, which cannot be. Those
// that overlap the next kernel or two, as programmatic dependent launch lets them, are left alone.
// Ownership: borrows `capture`.
// Threads: one at a time.
class Overlong {
 public:
  explicit Overlong(Capture& capture) : capture_(capture) {}

  // Takes a timed operation of a stream that runs in order, in about the order of launch. It
  // reaches `by_time` once it has been judged. `id` is the file's own for its launch, or 0.
  void Pass(const Keyed& op, uint64_t id);

  void Finish();

 private:
  struct Open {
    Keyed op;
    uint64_t id = 0;
    uint64_t outlasted = 0;
    Stamp next_start = kNever;
  };

  using StreamKey = std::tuple<ProcessId, uint32_t /*track*/, uint16_t /*device*/, event::StreamId>;

  void Release(Open& open);
  void ReleaseAll();

  Capture& capture_;
  std::map<StreamKey, std::vector<Open>> streams_;
  uint64_t clipped_ = 0;
  Open worst_;  // As it was in the file.
};

}  // namespace gpurec::imports
