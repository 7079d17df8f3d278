#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding DataLoading(const DeviceSummary& device) {
  constexpr Advice kPrepare{
      .general =
          "if that is data loading, prefetch on other threads or processes; prepare the "
          "next step while the GPU runs this one",
      .pytorch =
          "if that is data loading, give the DataLoader workers (num_workers); record with "
          "--torch-ops to know. Move other work to another thread, or out of the loop"};
  const Entry sum = device.steady.Sum(Charge::kStepGap);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  if (!NamesALoader(zone)) {
    return FindingFor("step_gap", sum,
                      fmt::format("the GPU waited for the host between steps, up to {}{}{}",
                                  FormatDuration(sum.longest), zone != nullptr ? " at a time," : "",
                                  InZone(zone)),
                      kPrepare.For(device));
  }
  const bool has_workers = zone->text.find("_MultiProcessing") != std::string::npos;
  return FindingFor(
      "data_loading", sum,
      fmt::format("the GPU waited for the data loader, up to {} at a time,{}",
                  FormatDuration(sum.longest), InZone(zone)),
      has_workers ? "raise the loader's num_workers and prefetch_factor, or make a sample cheaper "
                    "to read and decode"
                  : "load in the background: give the loader workers (num_workers) and "
                    "pin_memory=True");
}

}  // namespace

Check CheckDataLoading() {
  return {{"data_loading", "step_gap"}, DataLoading, {.drops = WhatIf::Of(Charge::kStepGap)}};
}

}  // namespace gpurec::analysis
