#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

// What it waits for a straggler is that one's cost.
Finding ExposedComm(const DeviceSummary& device, const Ranks& ranks) {
  Entry largest;
  for (const Entry& entry : device.steady.entries) {
    const bool comm = entry.bucket->work_class == WorkClass::kComm;
    if (comm && entry.total > largest.total) largest = entry;
  }
  if (largest.bucket == nullptr) return {};
  const BusyTimes& times = device.steady.times;
  largest.total = times.exposed_comm();
  const RankShare* share = ranks.ShareOf(device);
  if (ranks.straggler && share != nullptr) largest.total -= share->waiting;
  return FindingFor(
      "exposed_comm", largest,
      fmt::format("{} of the communication had no compute beside it; the most is in {}",
                  FormatShare(times.exposed_comm(), times.comm), Short(largest.bucket->name)),
      "overlap it with compute (asynchronous collectives, prefetching, smaller "
      "buckets) or send less; if ranks wait for one another, mend that first");
}

}  // namespace gpurec::analysis
