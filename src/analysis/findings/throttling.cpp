#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding Throttled(const DeviceSummary& device) {
  constexpr Advice kRaiseLimit{
      .general = "raise the power limit if the card allows it",
      .cuda = "raise the power limit if the card allows it (nvidia-smi -q -d POWER)"};
  constexpr Advice kCool{
      .general = "check the cooling and the power supply",
      .cuda = "check the cooling and the power supply (nvidia-smi -q -d PERFORMANCE)"};
  const Throttling& throttling = device.throttling;
  if (throttling.throttled == Duration::zero()) return {};
  const bool power = throttling.reasons == event::Throttle::kPower;
  return {.id = "throttling",
          // A busy GPU is meant to meet its limit, and work that waits for memory loses less.
          .kind = power ? Finding::Kind::kHint : Finding::Kind::kSteady,
          .cost = Scaled(device.steady.times.compute, throttling.LostShare()),
          .text = fmt::format(
              "{} held the clock down to {:.0f} MHz, from {} MHz, for {} of the time",
              power ? "the power limit" : "heat or a hardware slowdown", throttling.MeanMhz(),
              throttling.peak_mhz, FormatShare(throttling.throttled, throttling.sampled)),
          .remedy = std::string((power ? kRaiseLimit : kCool).For(device)),
          .start = throttling.lowest_start,
          .end = throttling.lowest_end};
}

}  // namespace

Check CheckThrottled() { return {{"throttling"}, Throttled, {}}; }

}  // namespace gpurec::analysis
