#include "analysis/summary/cohorts.h"

#include <algorithm>

#include "analysis/summary/totals.h"

namespace gpurec::analysis {
namespace {

// How far stamps are from CUPTI's times, for one kernel's mean. docs/performance.md has the method.
constexpr double kBiasOfALaunchNs = 200;
constexpr double kBiasOfANodeNs = 80;
constexpr double kBiasByLength = 0.03;

// A sample that stands only for itself, such as a cohort's first, counts only if there is no other.
constexpr double kLeastWeight = 0.01;

// The weights of a cohort's samples add up to about its other launches. Those past this many times
// as much had no samples near them, so their share of the total may be wholly wrong.
constexpr double kMostStoodFor = 8;

double Ns(Duration time) { return static_cast<double>(time.count()); }

// Close to Student's t at 95%, for the mean of that many samples.
double ReachFor(double samples) { return 2 + (4 / std::max(samples - 1, 0.4)); }

}  // namespace

void CohortTotals::AddTimed(const model::GpuOp& op, const Work& work) {
  Cohort& cohort = cohorts_[{op.process->id, op.cohort}];
  if (cohort.open_call != op.call) Close(cohort);
  cohort.open_call = op.call;
  cohort.open_weight = op.weight - 1 + kLeastWeight;
  cohort.open.push_back(work);
  cohort.pattern_is_stale = true;
  cohort.bias_ns = op.graph != 0 ? kBiasOfANodeNs : kBiasOfALaunchNs;
  RowOf(errors_, work.bucket->name).bias +=
      cohort.bias_ns + (kBiasByLength * Ns(work.end - work.start));
  timed_.Count(work.bucket, work.start, work.end - work.start);
}

void CohortTotals::Close(Cohort& cohort) {
  if (cohort.open.empty()) return;
  RenewPattern(cohort);
  const double weight = cohort.open_weight;
  cohort.weights += weight;
  cohort.squared_weights += weight * weight;
  std::map<size_t, double> totals;
  for (const Work& work : cohort.open) {
    Part& part = cohort.parts[work.bucket->index];
    part.bucket = work.bucket;
    part.count += weight;
    part.ns += weight * Ns(work.end - work.start);
    totals[SlotOf(work.bucket->name)] += Ns(work.end - work.start);
  }
  for (const auto& [slot, ns] : totals) {
    cohort.by_name[slot].sum += weight * ns;
    cohort.by_name[slot].squares += weight * ns * ns;
  }
  cohort.open.clear();
}

// From the latest sample, unless some of that is yet to come.
void CohortTotals::RenewPattern(Cohort& cohort) {
  if (!cohort.pattern_is_stale || cohort.open.size() < cohort.pattern.size()) return;
  cohort.pattern_is_stale = false;
  std::ranges::stable_sort(cohort.open, {}, &Work::start);
  cohort.pattern.clear();
  Time covered = cohort.open.front().start;
  Duration busy{};
  int64_t gaps = 0;
  for (const Work& work : cohort.open) {
    if (work.start > covered) ++gaps;
    covered = std::max(covered, work.start);
    cohort.pattern.push_back({work, busy - (covered - work.start), gaps});
    busy += std::max(work.end - covered, Duration());
    covered = std::max(covered, work.end);
  }
  cohort.pattern_length = busy;
}

void CohortTotals::AddUnsampled(const model::GpuOp& op, const Bucket* own,
                                DeviceTimeline& timeline) {
  Cohort& cohort = cohorts_[{op.process->id, op.cohort}];
  cohort.bucket = own;
  ++cohort.unsampled;
  if (op.reckoned == model::Reckoned::kNo) {
    timeline.AddUntimed(op.launched, own, op.call);
    return;
  }
  if (op.latest_end > op.end) timeline.AddBlindSpot(op.end, op.latest_end);
  if (op.reckoned == model::Reckoned::kOnlyBounds) return;
  RenewPattern(cohort);
  if (cohort.pattern.size() > 1) {
    PlacePattern(op, cohort, timeline);
    return;
  }
  // With no stack of its own, it is as likely to come from where the last sample did.
  Work work = cohort.pattern.empty() ? Work{.bucket = own} : cohort.pattern.front().work;
  if (own->has_origin() && op.kind == model::OpKind::kKernel) work.bucket = own;
  work.start = op.start;
  work.end = op.end;

  if (cohort.pattern.empty()) cohort.placed.Add({.count = 1, .total = op.end - op.start});
  Place(op, work, timeline);
}

void CohortTotals::PlacePattern(const model::GpuOp& op, const Cohort& cohort,
                                DeviceTimeline& timeline) {
  const Duration spare = op.end - op.start - cohort.pattern_length;
  const Duration gap =
      std::max(spare, Duration()) / std::max<int64_t>(cohort.pattern.back().gaps_before, 1);
  const double scale =
      spare < Duration::zero() ? Ns(op.end - op.start) / Ns(cohort.pattern_length) : 1;
  for (const Piece& piece : cohort.pattern) {
    Work work = piece.work;
    work.start = op.start + Scaled(piece.offset, scale) + (gap * piece.gaps_before);
    work.end = work.start + Scaled(piece.work.end - piece.work.start, scale);

    Place(op, work, timeline);
  }
}

void CohortTotals::Place(const model::GpuOp& op, Work work, DeviceTimeline& timeline) {
  work.launched = std::min(op.launched, work.start);
  work.process = static_cast<uint32_t>(op.process->id);
  work.stream = op.stream;
  work.call = op.call;
  placed_.Count({.bucket = work.bucket, .count = 1, .total = work.end - work.start});
  timeline.AddWork(work.start) = work;
}

// The launches that were not timed are shared among the origins as the samples were.
void CohortTotals::Estimate(const Cohort& cohort) {
  const auto unsampled = static_cast<double>(cohort.unsampled);
  const double guessed = std::max(unsampled - (kMostStoodFor * (cohort.weights + 1)), 0.0);
  std::map<size_t, double> counts;  // Rounded as they add up, so that each name's is exact.
  for (const auto& [index, part] : cohort.parts) {
    double& count = counts[SlotOf(part.bucket->name)];
    RowOf(errors_, part.bucket->name).bias +=
        unsampled * ((cohort.bias_ns * part.count) + (kBiasByLength * part.ns)) / cohort.weights;
    const double before = std::exchange(count, count + (unsampled * part.count / cohort.weights));
    estimate_.Count({.bucket = part.bucket,
                     .count = static_cast<uint64_t>(std::llround(count) - std::llround(before)),
                     .total = Scaled(Duration(1), unsampled * part.ns / cohort.weights)});
  }
  const double samples = cohort.weights * cohort.weights / cohort.squared_weights;
  for (const auto& [slot, moments] : cohort.by_name) {
    const double mean = moments.sum / cohort.weights;
    const double spread = std::max((moments.squares / cohort.weights) - (mean * mean), 0.0);
    // A few samples that agree say little, so they are joined by one that is a tenth off.
    const double variance = ((spread * samples) + (mean * mean / 100)) / samples;
    errors_[slot].bias += guessed * mean;
    errors_[slot].squares +=
        std::pow(ReachFor(samples), 2) * variance * unsampled * ((unsampled / samples) + 1);
  }
}

void CohortTotals::Forget(const model::Process& process) {
  const auto first = cohorts_.lower_bound({process.id, {}});
  const auto last = cohorts_.lower_bound({process.id + 1, {}});
  for (auto& [key, cohort] : std::ranges::subrange(first, last)) Conclude(cohort);
  cohorts_.erase(first, last);
}

void CohortTotals::Conclude(Cohort& cohort) {
  Close(cohort);
  if (cohort.unsampled == 0) return;
  if (cohort.weights > 0) {
    Estimate(cohort);
  } else if (cohort.placed.count > 0) {
    // Its samples lie outside the part that is read.
    const double factor =
        static_cast<double>(cohort.unsampled) / static_cast<double>(cohort.placed.count);
    const Duration total = Scaled(cohort.placed.total, factor);
    estimate_.Count({.bucket = cohort.bucket, .count = cohort.unsampled, .total = total});
    RowOf(errors_, cohort.bucket->name).bias += Ns(total) / 4;
  } else {
    never_timed_.Count({.bucket = cohort.bucket, .count = cohort.unsampled});
  }
}

CohortTotals::Result CohortTotals::Finish() {
  for (auto& [key, cohort] : cohorts_) Conclude(cohort);
  Result result;
  std::vector<Totals> timed;
  for (const Entry& entry : timed_.spent().entries) Count(timed, entry.bucket->name, entry);
  for (const Entry& entry : never_timed_.spent().entries) {
    if (entry.bucket->charge == Charge::kKernel)
      result.more_kernels += static_cast<int64_t>(entry.count);
    const Totals& like = RowOf(timed, entry.bucket->name);
    if (like.count == 0 || entry.bucket->charge != Charge::kKernel) {
      result.never_timed.push_back(entry);
      continue;
    }
    // Other cohorts of the same kernel stand in, and may be wholly wrong.
    const Duration total =
        Scaled(like.total, static_cast<double>(entry.count) / static_cast<double>(like.count));
    result.correction.entries.push_back({entry.bucket, entry.count, total});
    RowOf(errors_, entry.bucket->name).bias += Ns(total);
  }
  for (const Entry& entry : estimate_.spent().entries) result.correction.entries.push_back(entry);
  for (const Entry& entry : placed_.spent().entries)
    result.correction.entries.push_back({entry.bucket, -entry.count, -entry.total});
  result.more_kernels += static_cast<int64_t>(estimate_.spent().Sum(Charge::kKernel).count -
                                              placed_.spent().Sum(Charge::kKernel).count);
  Error all;
  for (const Error& error : errors_) all += error;
  result.busy_error = all.value();
  result.errors = std::move(errors_);
  return result;
}

}  // namespace gpurec::analysis
