#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding DataLoading(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kStepGap);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  const std::string waited =
      fmt::format("the GPU waited for the host between steps, up to {}{}",
                  FormatDuration(sum.longest), zone != nullptr ? " at a time," : "");
  if (!NamesALoader(zone)) {
    return FindingFor("step_gap", sum, waited + InZone(zone),
                      "if that is data loading, prefetch on other threads or processes; prepare "
                      "the next step while the GPU runs this one");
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

}  // namespace gpurec::analysis
