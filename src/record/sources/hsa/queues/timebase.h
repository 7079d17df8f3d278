#pragma once

#include <map>

#include "record/recorder/recorder.h"
#include "record/sources/common/device_clock.h"
#include "record/sources/hsa/tables.h"

namespace gpurec::hsa {

// When work ran, in ticks of the runtime's system clock.
struct Ticks {
  uint64_t start = 0;
  uint64_t end = 0;
};

// Turns the runtime's ticks into our times.
// Ownership: borrows `recorder`.
// Threads: one at a time. May throw std::bad_alloc.
class Timebase {
 public:
  // The runtime also translates stamps that the GPU never wrote, to times that are far off.
  static constexpr Duration kMostSkew = std::chrono::milliseconds(10);

  explicit Timebase(recorder::Recorder& recorder);

  // For any thread.
  uint64_t ticks_per_second() const { return ticks_per_second_; }

  // Reads both clocks. Due once for each batch of results, before they are stamped.
  void Observe();

  // Gives `op` its times and state. It is untimed unless they lie between its launch and now.
  void Stamp(event::Op& op, Time launched, Ticks ticks, Duration most_early = kMostSkew);

 private:
  struct StatedError {
    Time time;
    Duration error{};
  };

  sources::DeviceNs ToNanoseconds(uint64_t ticks) const;
  void State(const event::Op& op, Duration error);

  recorder::Recorder& recorder_;
  uint64_t ticks_per_second_ = 0;
  sources::DeviceClock clock_;
  Time observed_;
  std::map<event::DeviceId, StatedError> stated_;
};

}  // namespace gpurec::hsa
