#include <fmt/format.h>

#include "analysis/findings/zones/places.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

// The time counts as busy. Only a backend can tell a host that sleeps from one that waits for the
// zone's own work, so the words allow for both.
Finding OpenZones(const DeviceSummary& device) {
  Entry sum = device.steady.Sum(Charge::kHeldOpen);
  if (sum.count == 0) return {};
  for (const Entry& entry : device.steady.entries) {
    if (entry.bucket->charge == Charge::kHeldOpen && entry.longest_start == sum.longest_start)
      sum.bucket = entry.bucket;
  }
  const Bucket& worst = *sum.bucket;
  const model::Path* host = worst.during;
  Finding finding = FindingFor(
      "open_zone", sum,
      fmt::format("the host kept a zone on a stream open {}; {} waited {} for it{}{}. That counts "
                  "as busy, but the GPU was idle unless the host was waiting for it",
                  Times(sum.count), DescribeZone(worst.name, worst.zones),
                  FormatDuration(sum.longest), InStepAt(device.steps, sum.longest_start),
                  host != nullptr
                      ? ", while it was in the zone " + DescribeZone(host->site.name, host)
                      : ""),
      "shorten what the host does there, or move it to another thread or out of the loop. If it "
      "only waits for the GPU, end the stream's zone before the wait");
  if (Stalled(device, sum.longest)) finding.least_share = 0;
  return finding;
}

}  // namespace

Check CheckOpenZones() { return {{"open_zone"}, OpenZones, {}}; }

}  // namespace gpurec::analysis
