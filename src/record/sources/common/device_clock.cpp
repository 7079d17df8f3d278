#include "record/sources/common/device_clock.h"

#include <algorithm>

namespace gpurec::sources {
namespace {

// Bounded, so that a wild reading cannot overflow a time.
Duration Between(DeviceNs from, DeviceNs to) {
  constexpr int64_t kLimit = int64_t{1} << 60;
  const auto ns = static_cast<int64_t>(static_cast<uint64_t>(to) - static_cast<uint64_t>(from));
  return Duration(std::clamp(ns, -kLimit, kLimit));
}

}  // namespace

void DeviceClock::Observe(DeviceNs reading, Time earliest, Time latest) {
  const Duration elapsed = Between(last_reading_, reading);
  const Duration drift = Drift(reading);
  low_ = std::max(low_ + elapsed - drift, earliest);
  high_ = std::min(high_ + elapsed + drift, latest);
  if (!fitted_ || low_ > high_) {  // The first reading, or the device's clock has stepped.
    low_ = earliest;
    high_ = std::max(earliest, latest);
    estimate_ = earliest;
  } else {
    estimate_ = std::clamp(estimate_ + elapsed, low_, high_);
  }
  last_reading_ = reading;
  fitted_ = true;
}

Time DeviceClock::ToHost(DeviceNs time) const { return estimate_ + Between(last_reading_, time); }

Duration DeviceClock::Error(DeviceNs time) const {
  return std::max(estimate_ - low_, high_ - estimate_) + Drift(time);
}

Duration DeviceClock::Drift(DeviceNs time) const {
  return (std::chrono::abs(Between(last_reading_, time)) / (1'000'000 / kMaxDriftPpm)) +
         Duration(1);
}

}  // namespace gpurec::sources
