#include "record/sources/hsa/queues/timebase.h"

#include <algorithm>

namespace gpurec::hsa {
namespace {

constexpr auto kErrorPeriod = std::chrono::seconds(1);

}  // namespace

Timebase::Timebase(recorder::Recorder& recorder) : recorder_(recorder) {
  next.core.hsa_system_get_info_fn(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &ticks_per_second_);
  ticks_per_second_ = std::max<uint64_t>(ticks_per_second_, 1);
}

void Timebase::Observe() {
  const Duration tick(static_cast<int64_t>(ToNanoseconds(1)));
  uint64_t ticks = 0;
  const Time before = recorder_.clock().Now();
  next.core.hsa_system_get_info_fn(HSA_SYSTEM_INFO_TIMESTAMP, &ticks);
  observed_ = recorder_.clock().Now();
  clock_.Observe(ToNanoseconds(ticks), before - tick, observed_);
}

void Timebase::Stamp(event::Op& op, Time launched, Ticks ticks, Duration most_early) {
  op.state = event::OpState::kUntimed;
  if (ticks.start == 0 || ticks.end < ticks.start) return;
  const sources::DeviceNs first = ToNanoseconds(ticks.start);
  const Time start = clock_.ToHost(first);
  const Time end = clock_.ToHost(ToNanoseconds(ticks.end));
  if (start < launched - most_early) return;
  if (end > observed_ + kMostSkew && end > recorder_.clock().Now() + kMostSkew) return;

  const Duration early = std::max(launched - start, Duration());
  op.start = start + early;
  op.end = end + early;
  op.state = event::OpState::kDone;
  State(op, clock_.Error(first) + early);
}

sources::DeviceNs Timebase::ToNanoseconds(uint64_t ticks) const {
  constexpr __uint128_t kNsPerSecond = 1'000'000'000;
  return sources::DeviceNs{static_cast<uint64_t>(ticks * kNsPerSecond / ticks_per_second_)};
}

// What is stated holds until a greater error is, or for a period.
void Timebase::State(const event::Op& op, Duration error) {
  StatedError& stated = stated_[op.device];
  if (error <= stated.error && op.end - stated.time < kErrorPeriod) return;
  stated = {.time = op.end, .error = error + (error / 8)};
  recorder_.Report(event::ClockError{.time = op.end,
                                     .error_ns = static_cast<uint64_t>(stated.error.count()),
                                     .device = op.device});
}

}  // namespace gpurec::hsa
