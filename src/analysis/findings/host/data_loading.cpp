#include <fmt/format.h>

#include "analysis/findings/host/stalls.h"
#include "analysis/timeline/phase.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

// A loader with workers spends its time waiting for them.
bool HasWorkers(const Bucket& bucket) {
  if (bucket.name != nullptr && HasAny(bucket.name->text, {"_multiprocessing"})) return true;
  return Mentions(bucket.stack, {"multiprocessing/", "/queue.py"});
}

Finding DataLoading(const DeviceSummary& device) {
  constexpr Advice kInBackground{
      .general = "load in the background: prepare the next batches on other threads or processes",
      .pytorch =
          "load in the background: give the loader workers (num_workers) and pin_memory=True"};
  const Entry sum = SumByLine(device.steady, Charge::kLoading);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  return FindingFor(
      "data_loading", sum,
      fmt::format("the GPU waited for the data loader, up to {} at a time{}{}",
                  FormatDuration(sum.longest), zone != nullptr ? "," : "", InZone(zone)),
      HasWorkers(*sum.bucket)
          ? "raise the loader's num_workers and prefetch_factor, or make a sample "
            "cheaper to read and decode"
          : kInBackground.For(device));
}

}  // namespace

Check CheckDataLoading() {
  return {{"data_loading"}, DataLoading, {.drops = WhatIf::Of(Charge::kLoading)}};
}

}  // namespace gpurec::analysis
