#include "analysis/timeline/throttle.h"

#include <utility>

namespace gpurec::analysis {
namespace {

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

void Throttling::Add(const model::DeviceSample& sample) {
  if (sample.core_mhz == 0 || (last_sample && sample.time <= *last_sample)) return;
  const Time since = std::exchange(last_sample, sample.time).value_or(sample.time);
  peak_mhz = std::max(peak_mhz, sample.core_mhz);
  sampled += sample.time - since;
  // A clock that the user has set is no fault.
  const uint32_t bits =
      static_cast<uint32_t>(sample.throttle) & ~static_cast<uint32_t>(event::Throttle::kSetting);
  if (bits == 0) return;
  reasons = event::Throttle{static_cast<uint32_t>(reasons) | bits};
  throttled += sample.time - since;
  mhz_seconds += sample.core_mhz * Seconds(sample.time - since);
  if (lowest_mhz == 0 || sample.core_mhz < lowest_mhz) {
    lowest_mhz = sample.core_mhz;
    lowest_start = since;
    lowest_end = sample.time;
  }
}

double Throttling::MeanMhz() const {
  return throttled > Duration::zero() ? mhz_seconds / Seconds(throttled) : peak_mhz;
}

double Throttling::LostShare() const {
  if (throttled == Duration::zero()) return 0;
  return (1 - (MeanMhz() / peak_mhz)) * Seconds(throttled) / Seconds(sampled);
}

}  // namespace gpurec::analysis
