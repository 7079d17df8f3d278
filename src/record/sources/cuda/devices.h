#pragma once

#include <array>
#include <atomic>

#include "record/sources/cuda/driver.h"

namespace gpurec::cuda {

// Defines each device when it is first used.
// Ownership: borrows both arguments.
// Threads: any. Two that race define a device twice, and readers merge the two.
class Devices {
 public:
  Devices(const Driver& driver, recorder::Recorder& recorder)
      : driver_(driver), recorder_(recorder) {}

  event::DeviceId Find(uint32_t ordinal) {
    if (ordinal >= ids_.size()) return event::DeviceId::kNone;
    std::atomic<event::DeviceId>& id = ids_[ordinal];
    if (id == event::DeviceId::kNone) {
      id = recorder_.AddDevice(driver_.Describe(ordinal, recorder_));
    }
    return id;
  }

 private:
  const Driver& driver_;
  recorder::Recorder& recorder_;
  std::array<std::atomic<event::DeviceId>, 256> ids_{};
};

}  // namespace gpurec::cuda
