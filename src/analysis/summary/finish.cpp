// How a Summarizer turns its sums into a Summary, once the last row has passed.

#include <algorithm>

#include "analysis/summary/health.h"
#include "analysis/summary/summary.h"
#include "analysis/summary/totals.h"

namespace gpurec::analysis {
namespace {

using model::OpKind;

// Lets the true samples of each bucket stand for its false ones too. A name that has only false
// ones somewhere gets no total, since a part would be taken for the whole. `errors`, by name, gain
// twice what the longest sample alone adds, as the true ones may be few.
TimeSpent WithStandIns(TimeSpent work, const TimeSpent& set_aside, std::vector<Duration>& errors) {
  std::map<const Bucket*, uint64_t> missing;
  for (const Entry& entry : set_aside.entries) missing[entry.bucket] = entry.count;
  for (Entry& entry : work.entries) {
    const auto found = missing.extract(entry.bucket);
    if (!found) continue;
    const auto count = static_cast<double>(entry.count);
    const double factor = static_cast<double>(found.mapped()) / count;
    const Duration excess = std::max(entry.longest - Scaled(entry.total, 1 / count), Duration());
    Accumulate(RowOf(errors, entry.bucket->name), Scaled(excess, 2 * factor));
    Accumulate(entry.total, Scaled(entry.total, factor));
    entry.count += found.mapped();
  }
  std::set<const model::Name*> unknown;
  for (const auto& [bucket, count] : missing) unknown.insert(bucket->name);
  std::erase_if(work.entries, [&](const Entry& entry) {
    return IsWork(entry.bucket->charge) && unknown.contains(entry.bucket->name);
  });
  return work;
}

std::pair<Time, Time> SteadyTimesOf(const DeviceSummary& row) {
  if (row.steps.steady_count == 0) return {row.start, row.start + row.span};
  return {row.steps.steady_start, row.steps.steady_end};
}

// More warps would then have nothing left to use.
bool IsNearALimit(const Measurements& measurements, const model::Device& device) {
  constexpr double kNear = 0.6;
  constexpr double kMultiplying = 0.2;
  const auto value = [&](Measure measure) {
    return measurements[measure].value_or(Measured()).value;
  };
  return value(kIssue) > kNear || value(kTensor) > kMultiplying ||
         value(kDram) > kNear * static_cast<double>(device.memory_bytes_per_s);
}

void AddPower(const PowerLog& log, DeviceSummary& row) {
  const auto [start, end] = SteadyTimesOf(row);
  row.throttling = log.ThrottlingBetween(start, end);
  row.power = log.DrawBetween(start, end);
}

}  // namespace

void Summarizer::FinishTimelines(Summary& summary) {
  if (hardware_) hardware_->Finish(options_.all_work);
  for (auto& [key, each] : timelines_) {
    DeviceSummary& row = summary.devices.emplace_back(each.timeline.Finish());
    row.device = each.device;
    row.process = each.stepper != nullptr ? each.stepper : each.process;
    row.rank = each.process->rank;
    row.of_zones = !each.has_ops;
    row.long_runs = LongRunsOf(each);
    AddPower(power_[each.device], row);
    row.use_once_scratch = use_once_scratch_[key].spent();

    if (each.cohorts) FinishCohorts(*each.cohorts, row);
    if (hardware_) FinishHardware(row);
    row.framework = FrameworkOf(row);
    row.findings = Examine(row);
    // A stall needs no times but the host's.
    std::erase_if(row.findings, [&](const Finding& finding) {
      return !summary.knows_idle && (!options_.all_work || finding.least_share > 0);
    });
    for (Finding& finding : row.findings) {
      if (!summary.knows_idle || finding.kind == Finding::Kind::kWarmUp) {
        finding.share = std::chrono::duration<double>(finding.cost) /
                        std::max(row.span, finding.cost + Duration(1));
      }
    }
  }
  if (!options_.narrowed) ending_.Conclude(summary.devices);
  for (auto& [id, host] : hosts_) {
    if (!host.devices.empty() || host.last_limit.source == StepSource::kNone) continue;
    DeviceSummary& row = summary.hosts.emplace_back(host.timeline->Finish());
    row.process = host.process;
    row.rank = row.process->rank;
  }
}

void Summarizer::FinishHardware(DeviceSummary& row) {
  const auto [start, end] = SteadyTimesOf(row);
  const bool is_whole = options_.all_work && !row.busy_error;
  row.use = hardware_->UseOf(row.device, is_whole ? row.steady : TimeSpent(),
                             row.steps.steady_count, start, end);
  std::erase_if(row.steady.entries, [&](const Entry& entry) {
    if (entry.bucket->charge != Charge::kLowOccupancy) return false;
    const Entry kernel{.bucket = buckets_->Derive(*entry.bucket, Charge::kKernel),
                       .count = entry.count};
    return IsNearALimit(hardware_->ReachOf({&kernel, 1}).measurements, *row.device);
  });
}

void Summarizer::FinishCohorts(CohortTotals& cohorts, DeviceSummary& row) {
  const CohortTotals::Result result = cohorts.Finish();
  row.kernels += static_cast<uint64_t>(result.more_kernels);
  row.kernel_time += result.correction.Sum(Charge::kKernel).total;
  row.busy_error = result.busy_error;
  corrections_.Add(result.correction);
  cohort_errors_.resize(std::max(cohort_errors_.size(), result.errors.size()));
  for (size_t slot = 0; slot < result.errors.size(); ++slot)
    cohort_errors_[slot] += result.errors[slot];
  for (const Entry& entry : result.never_timed) {
    const Bucket& bucket = *entry.bucket;
    OpKind kind = bucket.is_copy ? OpKind::kCopy : OpKind::kFill;
    if (bucket.charge == Charge::kKernel) kind = OpKind::kKernel;
    CountUntimed({.name = bucket.name,
                  .kind = kind,
                  .state = model::OpState::kUnsampled,
                  .count = entry.count});
  }
}

void Summarizer::SumWork(Summary& summary) {
  BucketSums work;
  for (const DeviceSummary& device : summary.devices) work.Add(device.whole);
  work.Add(extrapolation_.untimed());
  work.Add(corrections_.spent());
  std::vector<Duration> errors = extrapolation_.TakeErrors();
  errors.resize(std::max(errors.size(), cohort_errors_.size()));
  for (size_t slot = 0; slot < cohort_errors_.size(); ++slot)
    Accumulate(errors[slot], cohort_errors_[slot].value());
  summary.work = WithStandIns(work.spent(), set_aside_.spent(), errors);
  std::erase_if(summary.work.entries, [](const Entry& entry) {
    return entry.count == 0 && entry.total == Duration::zero();
  });
  summary.estimated = !cohort_errors_.empty() || !extrapolation_.untimed().entries.empty() ||
                      !set_aside_.spent().entries.empty();
  std::vector<Totals> kernels;
  std::vector<Totals> transfers = beside_gpu_;
  std::vector<const model::Name*> open;
  for (const Entry& entry : summary.work.entries) {
    const Bucket& bucket = *entry.bucket;
    if (!IsWork(bucket.charge)) continue;
    if (bucket.charge != Charge::kZone) {
      Totals& totals =
          Count(bucket.charge == Charge::kKernel ? kernels : transfers, bucket.name, entry);
      totals.work_class = bucket.work_class;
      totals.error = RowOf(errors, bucket.name);
      if (bucket.charge == Charge::kTransfer) totals.bytes = RowOf(bytes_, bucket.name);
    }
    summary.all_work.Add(entry);
    if (bucket.has_origin()) summary.with_origin.Add(entry);

    open.clear();
    for (const model::Path* at = bucket.zones; at != nullptr; at = at->outer) {
      if (at->site.on_stream || std::ranges::count(open, at->site.name) > 0) continue;
      open.push_back(at->site.name);
      Accumulate(RowOf(host_zones_, at->site.name).gpu_time, entry.total);
    }
  }
  summary.kernels = ByTime(kernels);
  summary.transfers = ByTime(transfers);
}

void Summarizer::EstimateCosts(Summary& summary) const {
  std::map<const DeviceState*, const DeviceSummary*> rows;
  for (const auto& [key, timeline] : timelines_)
    rows.emplace(&timeline, &summary.devices[rows.size()]);
  for (const auto& [id, host] : hosts_) {
    summary.unsampled += host.recorded.unsampled_launches;
    if (options_.narrowed) continue;
    const bool has_ops = !host.devices.empty() && host.devices[0]->has_ops;
    const auto cost =
        EstimateCost(*host.process, host.recorded, has_ops ? rows[host.devices[0]] : nullptr);
    // A helper that ran for an instant must not speak for the run.
    if (cost && (!summary.recorder_cost || cost->time > summary.recorder_cost->time)) {
      summary.recorder_cost = cost;
    }
  }
}

Summary Summarizer::Finish(const model::Catalog& catalog) {
  zone_cutter_.Settle(Time::max());
  Summary summary{
      .calls = ByTime(calls_), .gpu_zones = ByTime(gpu_zones_), .knows_idle = options_.all_work};
  summary.unsampled = forgotten_unsampled_;
  uint64_t timed_ops = forgotten_timed_ops_;
  for (const auto& [id, host] : hosts_) {
    timed_ops += host.recorded.timed_ops + host.recorded.replays.nodes();
  }
  summary.mostly_set_aside = set_aside_ops_ > timed_ops / 2;
  summary.knows_idle &= !summary.mostly_set_aside;
  FinishTimelines(summary);
  SumWork(summary);
  EstimateCosts(summary);
  summary.host_zones = ByTime(host_zones_);
  for (const auto& [key, row] : untimed_) summary.untimed.push_back(row);
  if (timelines_.empty() && !has_sdk_rows_) {
    summary.why_empty = WhyEmpty(catalog);
    if (was_paused_) {
      summary.why_empty =
          "the recording was paused throughout; check --capture-range, --paused and --delay";
    }
    if (options_.narrowed) summary.why_empty = "none is in the part that was asked for; widen it";
  }
  summary.buckets = std::move(buckets_);
  summary.hardware = std::move(hardware_);
  summary.narrowed = options_.narrowed;
  summary.has_requests = has_requests_;
  if (!options_.narrowed) summary.roll = roll_.Finish(catalog);
  Conclude(summary, catalog, options_);
  return summary;
}

}  // namespace gpurec::analysis
