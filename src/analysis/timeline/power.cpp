#include "analysis/timeline/power.h"

#include <algorithm>
#include <cmath>

namespace gpurec::analysis {
namespace {

using event::Throttle;

constexpr size_t kMostStretches = 256;

// NVML gives the mean power of the last second.
constexpr Duration kSmoothing = std::chrono::seconds(1);
constexpr Duration kShortestMean = std::chrono::milliseconds(500);

// Of its limit, what a device with a context takes to do nothing. An H100 takes 120 W of 700.
constexpr double kIdleShare = 1.0 / 6;

uint32_t BitsOf(Throttle reasons) { return static_cast<uint32_t>(reasons); }

Throttling ThrottlingSince(Time since, const model::DeviceSample& sample) {
  if (sample.core_mhz == 0) return {};
  const Duration length = sample.time - since;
  // A clock that the user has set is no fault.
  const Throttle reasons{BitsOf(sample.throttle) & ~BitsOf(Throttle::kSetting)};
  if (reasons == Throttle::kNone) return {.sampled = length};
  return {.reasons = reasons,
          .sampled = length,
          .throttled = length,
          .mhz_seconds = sample.core_mhz * Seconds(length),
          .lowest_mhz = sample.core_mhz,
          .lowest_start = since,
          .lowest_end = sample.time};
}

}  // namespace

void Throttling::Add(const Throttling& later) {
  reasons = Throttle{BitsOf(reasons) | BitsOf(later.reasons)};
  sampled += later.sampled;
  throttled += later.throttled;
  mhz_seconds += later.mhz_seconds;
  if (later.lowest_mhz != 0 && (lowest_mhz == 0 || later.lowest_mhz < lowest_mhz)) {
    lowest_mhz = later.lowest_mhz;
    lowest_start = later.lowest_start;
    lowest_end = later.lowest_end;
  }
}

bool Throttling::MetPowerLimit() const { return (BitsOf(reasons) & BitsOf(Throttle::kPower)) != 0; }

double Throttling::MeanMhz() const {
  return throttled > Duration::zero() ? mhz_seconds / Seconds(throttled) : peak_mhz;
}

double Throttling::LostShare() const {
  if (throttled == Duration::zero()) return 0;
  return (1 - (MeanMhz() / peak_mhz)) * Seconds(throttled) / Seconds(sampled);
}

// The voltage falls with the clock, so the power of the work goes with the cube of its speed.
double PowerDraw::Slowdown(double busier) const {
  const double idle = kIdleShare * limit;
  const double wanted = (mean - idle) * busier;
  return std::cbrt(std::max(wanted / (std::max(limit, mean) - idle), 1.0));
}

void PowerLog::Stretch::Add(const Stretch& later) {
  end = later.end;
  throttling.Add(later.throttling);
  metered += later.metered;
  joules += later.joules;
  if (later.limit_mw != 0) limit_mw = later.limit_mw;
}

void PowerLog::Add(const model::DeviceSample& sample) {
  if (!stretches_.empty() && sample.time <= stretches_.back().end) return;
  const Time since = stretches_.empty() ? sample.time : stretches_.back().end;
  peak_mhz_ = std::max(peak_mhz_, sample.core_mhz);
  if (samples_++ % stride_ == 0) {
    if (stretches_.size() == kMostStretches) {
      for (size_t at = 0; at < kMostStretches / 2; ++at)
        (stretches_[at] = stretches_[2 * at]).Add(stretches_[(2 * at) + 1]);
      stretches_.resize(kMostStretches / 2);
      stride_ *= 2;
    }
    stretches_.emplace_back();
  }
  const bool is_metered = sample.power_mw != 0 && sample.power_limit_mw != 0;
  const Duration metered = is_metered ? sample.time - since : Duration();
  stretches_.back().Add({.end = sample.time,
                         .throttling = ThrottlingSince(since, sample),
                         .metered = metered,
                         .joules = sample.power_mw / 1e3 * Seconds(metered),
                         .limit_mw = sample.power_limit_mw});
}

// Of the stretches that end in that time.
PowerLog::Stretch PowerLog::Sum(Time start, Time end) const {
  Stretch sum;
  for (const Stretch& each : stretches_) {
    if (start < each.end && each.end <= end) sum.Add(each);
  }
  return sum;
}

Throttling PowerLog::ThrottlingBetween(Time start, Time end) const {
  Throttling throttling = Sum(start, end).throttling;
  throttling.peak_mhz = peak_mhz_;
  return throttling;
}

std::optional<PowerDraw> PowerLog::DrawBetween(Time start, Time end) const {
  const Stretch sum = Sum(start + kSmoothing, end);
  if (sum.metered < kShortestMean) return std::nullopt;
  return PowerDraw{.mean = sum.joules / Seconds(sum.metered), .limit = sum.limit_mw / 1e3};
}

}  // namespace gpurec::analysis
