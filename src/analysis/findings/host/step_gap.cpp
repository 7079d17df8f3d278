#include <fmt/format.h>

#include "analysis/findings/host/stalls.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding StepGap(const DeviceSummary& device) {
  constexpr Advice kPrepare{
      .general =
          "if that is data loading, prefetch on other threads or processes; prepare the "
          "next step while the GPU runs this one",
      .pytorch =
          "if that is data loading, give the DataLoader workers (num_workers). Move other work to "
          "another thread, or out of the loop"};
  const Entry sum = SumByLine(device.steady, Charge::kStepGap);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  return FindingFor(
      "step_gap", sum,
      fmt::format("the GPU waited for the host between steps, up to {}{}{}",
                  FormatDuration(sum.longest), zone != nullptr ? " at a time," : "", InZone(zone)),
      kPrepare.For(device));
}

}  // namespace

Check CheckStepGap() { return {{"step_gap"}, StepGap, {.drops = WhatIf::Of(Charge::kStepGap)}}; }

}  // namespace gpurec::analysis
