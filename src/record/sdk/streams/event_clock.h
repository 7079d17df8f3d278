#pragma once

#include <gpurec/gpurec.h>

#include <array>
#include <optional>

#include "record/sources/common/device_clock.h"

namespace gpurec::sdk {

// Gives host times to the events of a device that only tells the time between two of them, perhaps
// as a float. Every few milliseconds it records an event whose host time it watches for, measures
// the others from the latest of these anchors, and interpolates between them. So neither rounding
// nor drift grows with the age of the process. Ownership: owns two events; borrows `device`.
// Threads: one at a time.
class EventClock {
 public:
  // Events in one series are measured from a near one of their own once the anchor is far.
  struct Cursor {
    void* event = nullptr;
    int64_t device_ns = 0;
  };

  EventClock(const gpurec_device& device, Time (*now)()) : device_(device), now_(now) {}
  EventClock(const EventClock&) = delete;
  EventClock& operator=(const EventClock&) = delete;
  ~EventClock();

  // Takes an anchor if one is due, in a few tens of microseconds at most. For a device with no idle
  // stream that uses the stream itself, which only its owner may allow.
  void Calibrate(bool may_use_stream);

  // GPUREC_OK once there is an anchor, and GPUREC_NOT_READY while the first is on its way.
  gpurec_status Prepare(gpurec_wait wait);

  Cursor Start() const { return {.event = anchor_, .device_ns = anchors_[count_ - 1].device_ns}; }

  // For an event that is ready. Nothing if the device fails.
  std::optional<Time> Read(Cursor& cursor, void* event) const;

 private:
  struct Anchor {
    int64_t device_ns = 0;
    Time host;
  };

  bool Launch(bool may_use_stream);
  void Watch(Duration patience);
  void Accept(Time latest);
  Time ToHost(int64_t device_ns) const;

  const gpurec_device& device_;
  Time (*now_)();
  void* anchor_ = nullptr;
  void* next_anchor_ = nullptr;
  bool pending_ = false;
  Time earliest_;  // That it can have been reached.
  Time launched_ = Time::min();
  sources::DeviceClock fit_;
  std::array<Anchor, 128> anchors_{};
  size_t count_ = 0;
};

}  // namespace gpurec::sdk
