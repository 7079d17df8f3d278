#include <fmt/format.h>

#include <map>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding ScratchStalls(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kScratch);
  if (sum.count == 0) return {};
  Finding finding =
      FindingFor("scratch", sum,
                 fmt::format("the GPU waited {} for scratch memory; the costliest kernel is {}",
                             Times(sum.count), Short(sum.bucket->name)),
                 kKeepScratch.For(device));
  finding.gain = finding.cost;
  return finding;
}

// Of the kernels that take it on nearly every launch, the one for which that costs the most.
Finding UseOnceScratch(const DeviceSummary& device) {
  std::map<size_t, std::pair<Entry, uint64_t>> by_name;  // With the kernel's launches.
  for (const Entry& entry : device.use_once_scratch.entries) {
    Entry& sum = by_name[SlotOf(entry.bucket->name)].first;
    sum.bucket = entry.bucket;
    sum.Add(entry);
  }
  for (const Entry& entry : device.whole.entries) {
    const auto found = by_name.find(SlotOf(entry.bucket->name));
    if (found == by_name.end() || entry.bucket->charge != Charge::kKernel) continue;
    found->second.second += entry.count;
  }
  Finding worst;
  for (const auto& [slot, counts] : by_name) {
    const auto& [sum, launches] = counts;
    if (sum.count < 3 || sum.count < launches - (launches / 10) || sum.total < worst.cost) continue;
    worst =
        FindingFor("use_once_scratch", sum,
                   fmt::format("{} allocated use-once scratch {} in {}, which took {} on average",
                               Short(sum.bucket->name), Times(sum.count),
                               Counted(launches, "launch", "launches"), Mean(sum)),
                   kKeepScratch.For(device));
  }
  return worst;
}

// Use-once scratch is a fault however little it costs, and says more than the stalls alone.
Finding Scratch(const DeviceSummary& device) {
  Finding use_once = UseOnceScratch(device);
  use_once.least_share = 0;
  return use_once.id.empty() ? ScratchStalls(device) : use_once;
}

}  // namespace

Check CheckScratch() { return {{"scratch", "use_once_scratch"}, Scratch, {}}; }

}  // namespace gpurec::analysis
