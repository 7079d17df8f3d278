#include "analysis/findings/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/order.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

constexpr double kLeastShare = 0.05;
constexpr double kLeastStragglerShare = 0.02;
constexpr Duration kLeastCost = std::chrono::milliseconds(1);
constexpr size_t kNameWidth = 72;

// A few late launches are not worth a graph, and a few steps have no outliers.
constexpr uint64_t kFewestLateLaunches = 20;
constexpr size_t kFewestSteps = 5;

constexpr Duration kShortestStall = std::chrono::milliseconds(10);
constexpr int kStepsInAStall = 10;

std::string Short(const model::Name* name) { return model::ShortName(name, kNameWidth); }

// The name of a zone is not C++.
std::string InZone(const model::Name* zone) {
  return zone != nullptr ? " in " + Ellipsize(zone->text, kNameWidth) : "";
}

std::string Mean(const Entry& sum) {
  return FormatDuration(sum.total / static_cast<int64_t>(sum.count));
}

Finding FindingFor(std::string_view id, const Entry& sum, std::string text,
                   std::string_view remedy) {
  return {.id = std::string(id),
          .cost = sum.total,
          .text = std::move(text),
          .origin = DescribeOrigin(*sum.bucket),
          .remedy = std::string(remedy),
          .start = sum.longest_start,
          .end = sum.longest_start + sum.longest};
}

// Each of these gives a finding with no id if it has nothing to say.

Finding LaunchBound(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kLaunching);
  if (sum.count < kFewestLateLaunches) return {};
  const Entry kernels = device.steady.Sum(Charge::kKernel);
  std::string text = fmt::format("the GPU waited for the next launch {} times, {} in the mean",
                                 FormatCount(sum.count), Mean(sum));
  if (kernels.count > 0) text += ", and the mean kernel takes " + Mean(kernels);
  return FindingFor("launch_bound", sum, text,
                    "replay the launches as a graph (torch.compile with mode=\"reduce-overhead\"), "
                    "fuse small kernels, or raise the batch size");
}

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

Finding HostWork(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kHostGap);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  return FindingFor(
      "host_work", sum,
      fmt::format("the GPU waited for work on the host in {} of up to {}{}{}",
                  Counted(sum.count, "gap"), FormatDuration(sum.longest),
                  zone != nullptr ? ", most of all" : "", InZone(zone)),
      "profile the host before that launch; move the work off the launching thread, or launch "
      "ahead of it");
}

Finding Synchronizing(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kSync);
  if (sum.count == 0) return {};
  return FindingFor(
      "sync", sum,
      fmt::format("the queue ran dry {} while the host was blocked in {}",
                  Counted(sum.count, "time"), Short(sum.bucket->name)),
      "wait less often: keep results on the GPU (.item(), .cpu() and print all wait), "
      "or launch the next work before waiting on an event");
}

Finding Copying(const DeviceSummary& device) {
  const Entry pageable = device.steady.Sum(Charge::kPageable);
  const Entry blocked = device.steady.Sum(Charge::kCopyCall);
  Entry sum = pageable.total >= blocked.total ? pageable : blocked;
  if (sum.count == 0) return {};
  sum.total = pageable.total + blocked.total;
  std::string text;
  if (pageable.count > 0) {
    text = fmt::format("{} of pageable memory ran with nothing else for {}",
                       Counted(pageable.count, "copy", "copies"), FormatDuration(pageable.total));
  }
  if (blocked.count > 0) {
    text += fmt::format("{}the GPU was idle for {} while the host was blocked in {}",
                        text.empty() ? "" : ", and ", FormatDuration(blocked.total),
                        Short(blocked.bucket->name));
  }
  return FindingFor(
      pageable.count > 0 ? "pageable_copies" : "blocking_copies", sum, text,
      "copy from pinned memory without blocking (pin_memory=True, non_blocking=True), "
      "on a stream of its own; join small copies");
}

Finding Allocating(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kAllocating);
  if (sum.count == 0) return {};
  return FindingFor(
      "allocation", sum,
      fmt::format("the GPU waited {} for memory calls, most of all {}", Counted(sum.count, "time"),
                  Short(sum.bucket->name)),
      ContainsInAnyCase(Short(sum.bucket->name), "host")
          ? "pinning memory is slow: pin it once, before the loop, and use it again"
          : "keep buffers from step to step, or take them from a pool; under PyTorch, avoid "
            "empty_cache() and try expandable_segments:True");
}

Finding InDriver(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kInDriver);
  if (sum.count == 0) return {};
  return FindingFor("driver_calls", sum,
                    fmt::format("the GPU waited {} for slow calls to the driver, most of all {}",
                                Counted(sum.count, "time"), Short(sum.bucket->name)),
                    "load code, build graphs and create streams once, before the loop; warm up "
                    "with every shape that it will meet");
}

// One call that took as long as many steps is a stall that someone saw, however long the run.
bool Stalled(const DeviceSummary& device, Charge charge) {
  const Duration longest = device.steady.Sum(charge).longest;
  return device.steps.steady_count >= kFewestSteps && longest >= kShortestStall &&
         longest / kStepsInAStall >= device.steps.median;
}

Finding Scratch(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kScratch);
  if (sum.count == 0) return {};
  return FindingFor(
      "scratch", sum,
      fmt::format("the GPU waited {} for scratch memory, most of all for {}",
                  Counted(sum.count, "time"), Short(sum.bucket->name)),
      "shrink that kernel's stack and spills; on ROCm, raise HSA_SCRATCH_SINGLE_LIMIT "
      "so that scratch is kept");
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
                   fmt::format("{} allocated use-once scratch {} in {}, for {} each in the mean",
                               Short(sum.bucket->name), Counted(sum.count, "time"),
                               Counted(launches, "launch", "launches"), Mean(sum)),
                   "raise HSA_SCRATCH_SINGLE_LIMIT above its need so that scratch is kept, or "
                   "shrink that kernel's stack and spills");
  }
  return worst;
}

Finding SmallGrids(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kSmallGrid);
  if (sum.count == 0) return {};
  return FindingFor(
      "small_grid", sum,
      fmt::format(
          "{} ran alone with blocks for under half of the {} multiprocessors, most of all {}",
          Counted(sum.count, "kernel"), device.device->multiprocessors, Short(sum.bucket->name)),
      "split the work into more blocks, batch it, or run it beside other work on another stream");
}

Finding Throttled(const DeviceSummary& device) {
  const Throttling& throttling = device.throttling;
  if (throttling.throttled == Duration::zero()) return {};
  const bool power = throttling.reasons == event::Throttle::kPower;
  return {.id = "throttling",
          .cost = Scaled(device.steady.times.compute, throttling.LostShare()),
          .text = fmt::format("{} held the clock at {:.0f} MHz, against {} MHz at best, for {} of "
                              "the time",
                              power ? "the power limit" : "heat or a hardware slowdown",
                              throttling.MeanMhz(), throttling.peak_mhz,
                              FormatShare(throttling.throttled, throttling.sampled)),
          .remedy = power ? "raise the power limit if the card allows it (nvidia-smi -q -d POWER)"
                          : "check the cooling and the power supply (nvidia-smi -q -d PERFORMANCE)",
          .start = throttling.lowest_start,
          .end = throttling.lowest_end};
}

Finding OutlierSteps(const DeviceSummary& device) {
  const Steps& steps = device.steps;
  const std::vector<Duration> lengths = steps.SteadyLengths();
  // A step with no timed work ends with the host, so it cannot be held against one that has some.
  if (lengths.size() < kFewestSteps || device.untimed > Duration::zero()) return {};
  // Well beyond the median, and beyond the usual spread too.
  const Duration upper = lengths[(lengths.size() - 1) * 3 / 4];
  const Duration fence =
      std::max(Scaled(steps.median, 1.5), upper + Scaled(upper - lengths[lengths.size() / 4], 3));
  if (steps.slowest.length() <= fence) return {};
  // The slowest is known exactly. The others may be a sample.
  double count = 1;
  Duration cost = steps.slowest.length() - steps.median;
  const double scale =
      static_cast<double>(steps.steady_count) / static_cast<double>(lengths.size());
  for (const Step& step : steps.list) {
    if (!step.steady || step.length() <= fence || step.number == steps.slowest.number) continue;
    count += scale;
    Accumulate(cost, Scaled(step.length() - steps.median, scale));
  }
  const std::vector<Excess>& excess = steps.slowest_excess;
  return {.id = "outlier_steps",
          .cost = cost,
          .text = fmt::format("{} of {} took far longer than the median of {}; step {} took {}{}{}",
                              FormatCount(static_cast<uint64_t>(count)),
                              Counted(steps.steady_count, "step"), FormatDuration(steps.median),
                              steps.slowest.number, FormatDuration(steps.slowest.length()),
                              excess.empty() ? "" : ": ", Describe(excess)),
          .origin = excess.empty() ? "" : DescribeOrigin(*excess[0].bucket),
          .remedy =
              "the usual causes are logging, checkpoints, garbage collection and compiling for a "
              "new shape; move them off the launching thread, or out of the loop",
          .start = steps.slowest.start,
          .end = steps.slowest.end};
}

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

Finding StragglerFinding(const Straggler& straggler, const Ranks& ranks) {
  const DeviceSummary& device = *straggler.device;
  const RankShare& share = *ranks.ShareOf(device);
  std::string text = fmt::format(
      "{} {} came last to {} of {}, and the others waited for it", device.rank ? "rank" : "device",
      device.rank.value_or(device.device != nullptr ? device.device->ordinal : 0),
      FormatCount(share.times_last), Counted(ranks.matched, "collective"));
  if (straggler.instead)
    text += "; against their mean it has " + Describe({&*straggler.instead, 1});
  if (straggler.late_start >= straggler.cost / 10) {
    text += fmt::format("; it began {} after them", FormatDuration(straggler.late_start));
  }
  if (!ranks.missing.empty()) text += "; a rank that is missing may be later still";
  const bool computed = straggler.instead && IsWork(straggler.instead->bucket->charge);
  return {.id = "straggler",
          .cost = straggler.cost,
          .text = text,
          .origin = straggler.instead ? DescribeOrigin(*straggler.instead->bucket) : "",
          .remedy = computed ? "balance the work across the ranks; if it is even, check that GPU's "
                               "clocks"
                             : "see what that rank's host does and the others' do not: loading, "
                               "logging, or sharing its cores",
          .start = straggler.start,
          .end = straggler.end};
}

constexpr std::array kChecks{LaunchBound, DataLoading, HostWork,  Synchronizing,
                             Copying,     SmallGrids,  Throttled, OutlierSteps};

void KeepIfCostly(Finding finding, const DeviceSummary& device, double least_share,
                  std::vector<Finding>& findings) {
  const Duration length = device.steady.Length();
  if (finding.id.empty() || length == Duration::zero()) return;
  if (least_share > 0 && finding.cost < kLeastCost) return;
  finding.share = std::min(1.0, std::chrono::duration<double>(finding.cost) / length);
  if (finding.share >= least_share) findings.push_back(std::move(finding));
}

}  // namespace

std::vector<Finding> Examine(const DeviceSummary& device) {
  std::vector<Finding> findings;
  for (const auto check : kChecks) KeepIfCostly(check(device), device, kLeastShare, findings);
  for (const auto& [check, charge] :
       {std::pair(&Allocating, Charge::kAllocating), {&InDriver, Charge::kInDriver}}) {
    KeepIfCostly(check(device), device, Stalled(device, charge) ? 0 : kLeastShare, findings);
  }
  // This one is a fault however little it costs, and says more than the stall alone.
  const Finding use_once = UseOnceScratch(device);
  KeepIfCostly(use_once.id.empty() ? Scratch(device) : use_once, device,
               use_once.id.empty() ? kLeastShare : 0, findings);
  return findings;
}

std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks& ranks) {
  std::vector<Finding> worst;
  for (const DeviceSummary& device : devices) {
    std::vector<Finding> findings = device.findings;
    KeepIfCostly(ExposedComm(device, ranks), device, kLeastShare, findings);
    if (ranks.straggler && ranks.straggler->device == &device) {
      KeepIfCostly(StragglerFinding(*ranks.straggler, ranks), device, kLeastStragglerShare,
                   findings);
    }
    for (Finding& finding : findings) {
      finding.device = &device;
      const auto same = std::ranges::find(worst, finding.id, &Finding::id);
      if (same == worst.end()) {
        worst.push_back(std::move(finding));
        continue;
      }
      finding.devices = ++same->devices;
      if (finding.cost > same->cost) *same = std::move(finding);
    }
  }
  SortLargestFirst(worst, &Finding::cost);
  return worst;
}

std::string Describe(const Bucket& bucket) {
  switch (bucket.charge) {
    case Charge::kLaunching: return "idle between launches";
    case Charge::kStepGap:
    case Charge::kHostGap: return "idle for the host" + InZone(bucket.name);
    case Charge::kAllocating:
    case Charge::kInDriver:
    case Charge::kSync:
    case Charge::kCopyCall: return "idle in " + Short(bucket.name);
    case Charge::kScratch: return "idle for scratch memory";
    case Charge::kOtherStream: return "idle for another stream";
    case Charge::kQueued: return "idle between queued work";
    case Charge::kUnexplained: return "idle";
    default: return Short(bucket.name);
  }
}

std::string Describe(std::span<const Excess> excess) {
  std::string text;
  for (const Excess& each : excess) {
    text += fmt::format("{}{} +{}", text.empty() ? "" : ", ", Describe(*each.bucket),
                        FormatDuration(each.time));
  }
  return text;
}

std::string DescribeOrigin(const Bucket& bucket) {
  std::string text;
  if (const model::Path* stack = bucket.stack) {
    text = model::Describe((stack->own != nullptr ? stack->own : stack)->site);
  }
  if (const model::Path* zones = bucket.zones) {
    const model::Path* own = zones->own;
    if (own != nullptr && own != zones && !NamesAStep(model::Describe(own->site), "")) {
      text += (text.empty() ? "" : ", ") + model::Describe(own->site) + " > ";
    } else if (!text.empty()) {
      text += ", ";
    }
    text += model::Describe(zones->site);
  }
  if (text.empty()) return text;
  if (bucket.inherited) return text + " (inherited)";
  if (bucket.captured) return text + " (at the graph's capture)";
  return bucket.uncertain() ? text + " (at the graph's replay)" : text;
}

}  // namespace gpurec::analysis
