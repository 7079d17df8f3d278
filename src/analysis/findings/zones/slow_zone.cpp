#include <fmt/format.h>

#include <map>

#include "analysis/findings/zones/places.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

bool IsInASteadyStep(const Steps& steps, Time time) {
  if (steps.count == 0) return true;
  const auto after = std::ranges::upper_bound(steps.list, time, {}, &Step::start);
  if (after == steps.list.begin() || std::prev(after)->end <= time)
    return steps.steady_start <= time && time < steps.steady_end;
  return std::prev(after)->steady && !steps.IsPrefill(*std::prev(after));
}

// The runs of the family that loses the most. What happens in most steps may be a second shape of
// the same work, and so must stand out further.
std::vector<LongRun> WorstFamily(const DeviceSummary& device) {
  static constexpr int kFactorIfCommon = 10;
  std::map<uint32_t, std::vector<LongRun>> families;
  for (const LongRun& run : device.long_runs) {
    if (IsInASteadyStep(device.steps, run.start)) families[run.family].push_back(run);
  }
  std::pair<Duration, std::vector<LongRun>> worst;
  for (auto& [family, runs] : families) {
    if (runs.size() > std::max<uint64_t>(device.steps.steady_count / 4, 1))
      std::erase_if(runs, [](const LongRun& run) { return run.own / kFactorIfCommon < run.usual; });
    Duration excess{};
    for (const LongRun& run : runs) Accumulate(excess, run.excess());
    if (excess > worst.first) worst = {excess, std::move(runs)};
  }
  return std::move(worst.second);
}

// Where a backend has recorded what ran in it.
std::string WhatTookLonger(const DeviceSummary& device, const LongRun& run) {
  const Steps& steps = device.steps;
  if (device.of_zones || steps.slowest_excess.empty() || run.start < steps.slowest.start ||
      run.start >= steps.slowest.end || 2 * steps.slowest_excess.front().time < run.excess()) {
    return "";
  }
  return ". In that step " + Describe(std::span(steps.slowest_excess).first(1));
}

Finding SlowZones(const DeviceSummary& device) {
  const std::vector<LongRun> runs = WorstFamily(device);
  if (runs.empty()) return {};
  const LongRun& worst = *std::ranges::max_element(runs, {}, &LongRun::own);
  Duration cost{};
  Duration held{};
  for (const LongRun& run : runs) {
    Accumulate(cost, run.excess());
    Accumulate(held, run.held);
  }
  Finding finding{
      .id = "slow_zone",
      .cost = cost,
      .text = fmt::format("a zone on a stream ran far longer than usual {}; {} took {}{}, where "
                          "such a zone usually takes {}{}",
                          Times(runs.size()), DescribeZone(worst.name, worst.nest),
                          FormatDuration(worst.own), InStepAt(device.steps, worst.start),
                          FormatDuration(worst.usual), WhatTookLonger(device, worst)),
      .origin = DescribeOrigin({.stack = worst.frame, .zones = worst.nest}),
      .remedy =
          "see what that run was given that the others were not: more work, a kernel's first "
          "launch, or a wait for another stream. Finer zones inside it will say which part is slow",
      .start = worst.start,
      .end = worst.end,
      .charge = 2 * held >= cost ? Charge::kHeldOpen : Charge::kZone};
  if (Stalled(device, worst.excess())) finding.least_share = 0;
  return finding;
}

}  // namespace

Check CheckSlowZones() { return {{"slow_zone"}, SlowZones, {}}; }

}  // namespace gpurec::analysis
