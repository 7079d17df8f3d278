#pragma once

#include <cstdint>

#include "base/units.h"

namespace gpurec::sources {

// A reading of a device's own clock.
enum class DeviceNs : uint64_t {};

// Fits a device's clock to ours from readings that are known to lie between two of our times. It
// keeps the range of offsets that all readings allow, widened as the clocks may have drifted, and
// moves its estimate only when that leaves the range, so that it adds no jitter of its own.
// Threads: one at a time.
class DeviceClock {
 public:
  // Crystals are good to 100 ppm, and NTP slews by less in steady state.
  static constexpr int64_t kMaxDriftPpm = 200;

  void Observe(DeviceNs reading, Time earliest, Time latest);

  // A time at or after the last reading never maps to before that reading's `earliest`.
  Time ToHost(DeviceNs time) const;

  // How far ToHost(time) can be from the truth.
  Duration Error(DeviceNs time) const;

 private:
  Duration Drift(DeviceNs time) const;

  bool fitted_ = false;
  DeviceNs last_reading_{};
  Time low_;  // The range that our clock was in at `last_reading_`, and the estimate.
  Time high_;
  Time estimate_;
};

}  // namespace gpurec::sources
