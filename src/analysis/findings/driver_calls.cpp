#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"

namespace gpurec::analysis {
namespace {

Finding InDriver(const DeviceSummary& device) {
  constexpr Advice kSetUpOnce{
      .general =
          "load code, build graphs and create streams once, before the loop; warm up with every "
          "shape that the loop will meet",
      .opencl = "build programs and create queues once, before the loop"};
  const Entry sum = device.steady.Sum(Charge::kInDriver);
  if (sum.count == 0) return {};
  Finding finding =
      FindingFor("driver_calls", sum,
                 fmt::format("the GPU waited {} for slow calls to the driver; the costliest is {}",
                             Times(sum.count), Short(sum.bucket->name)),
                 kSetUpOnce.For(device));
  if (Stalled(device, sum.longest)) finding.least_share = 0;
  return finding;
}

}  // namespace

Check CheckInDriver() {
  return {{"driver_calls"}, InDriver, {.drops = WhatIf::Of(Charge::kInDriver)}};
}

}  // namespace gpurec::analysis
