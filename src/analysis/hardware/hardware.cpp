#include "analysis/hardware/hardware.h"

#include <algorithm>

#include "analysis/hardware/waste.h"
#include "trace/event/communication.h"

namespace gpurec::analysis {
namespace {

using model::OperatorCost;

// A figure is given if no more than this share of the time lacks what it needs.
constexpr double kMostMissing = 0.05;

constexpr size_t kMostGaps = size_t{1} << 14;

// Under a budget, most work has no times.
bool IsFitted(const model::Process& process) {
  return process.run->has_metrics && process.run->budget_ppm == 0;
}

template <class Row>
Row& RowAt(std::vector<Row>& rows, size_t index) {
  if (index >= rows.size()) [[unlikely]] {
    rows.resize(index + 1);
  }
  return rows[index];
}

}  // namespace

void Hardware::Usage::Add(const Usage& other, double factor) {
  for (const auto sum :
       {&Usage::count, &Usage::time, &Usage::shaped, &Usage::occupancy, &Usage::waves})
    this->*sum += factor * other.*sum;
  for (size_t limit = 0; limit < limited.size(); ++limit)
    limited[limit] += factor * other.limited[limit];
}

void Hardware::Arithmetic::Add(const Arithmetic& other, double factor) {
  using A = Arithmetic;
  for (const auto sum : {&A::counted, &A::flops, &A::done, &A::at_peak, &A::done_at_peak,
                         &A::peakless, &A::sized, &A::bytes}) {
    this->*sum += factor * other.*sum;
  }
}

Waste Hardware::Add(const model::GpuOp& op, const Work& work) {
  const Bucket& bucket = *work.bucket;
  if (IsFitted(*op.process) && op.device != nullptr) [[unlikely]] {
    logs_[op.device].Add(op, bucket, work.size);
  }
  if (op.share.cost != nullptr) AddCost(op, RowAt(arithmetic_, bucket.index));
  Tally& tally = RowAt(tallies_, bucket.index);
  const double time = Seconds(work.length());
  ++tally.usage.count;
  tally.usage.time += time;
  if (op.kind != model::OpKind::kKernel) return {};

  const auto [x, y, z] = op.shape.block;
  const std::array shape{x * y * z, op.shape.registers,
                         static_cast<uint32_t>(op.shape.shared_bytes)};
  if (shape != tally.shape || op.device != tally.device) [[unlikely]] {
    tally = {tally.usage, shape, op.device, OccupancyOf(op.device, op.shape)};
  }
  if (const auto& occupancy = tally.occupancy) {
    tally.usage.shaped += time;
    tally.usage.occupancy += time * occupancy->share;
    tally.usage.waves += time * WavesOf(*op.device, op.shape, *occupancy);
    tally.usage.limited[static_cast<size_t>(occupancy->limit)] += time;
  }
  return bucket.work_class == WorkClass::kCompute ? WasteOf(op, tally.occupancy) : Waste();
}

void Hardware::AddCost(const model::GpuOp& op, Arithmetic& sums) {
  const OperatorCost& cost = *op.share.cost;
  const double time = Seconds(op.end - op.start);
  const auto flops = static_cast<double>(op.share.Of(&OperatorCost::flops));
  const double done = cost.causal ? flops / 2 : flops;
  sums.counted += time;
  sums.flops += flops;
  sums.done += done + static_cast<double>(op.share.Of(&OperatorCost::other_flops));
  sums.bytes += static_cast<double>(op.share.Of(&OperatorCost::bytes));
  if (cost.bytes != 0) sums.sized += time;
  if (flops == 0) return;

  const bool plain = op.name != nullptr && op.name->traits.plain_fp32;
  const auto peak = op.device != nullptr ? PeakFlops(*op.device, cost.type, plain) : std::nullopt;
  if (!peak) {
    sums.peakless += flops;
    return;
  }
  sums.at_peak += flops / *peak;
  sums.done_at_peak += done / *peak;
  const std::string_view type = event::FactsOf(cost.type).name;
  peaks_[type == "float32" && !plain && op.device->capability >= 80 ? "tf32" : type] = *peak;
}

// It may have waited in its queue for a while.
void Hardware::AddUntimed(const model::GpuOp& op) {
  if (!IsFitted(*op.process) || op.device == nullptr || op.call == 0) return;
  const bool ended = op.state != model::OpState::kUnfinished;
  logs_[op.device].Spoil(op.launched, ended ? op.launched + std::chrono::seconds(1) : Time::max());
}

void Hardware::Add(const model::Gap& gap) {
  if (!IsFitted(*gap.process)) return;
  if (gaps_.size() < kMostGaps) {
    gaps_.push_back(gap);
  } else {
    gaps_.back().end = Time::max();
  }
}

void Hardware::Finish(bool all_work) {
  for (auto& [device, log] : logs_) {
    for (const model::Gap& gap : gaps_) log.Spoil(gap.start, gap.end);
    log.Finish();
    if (all_work) fits_.emplace_back(log, *device);
  }
}

// An entry may be of a part of the run, or stand for work that was not timed.
Hardware::Sums Hardware::Sum(std::span<const Entry> entries) const {
  Sums sums;
  for (const Entry& entry : entries) {
    const Bucket& bucket = *entry.bucket;
    if (!IsWork(bucket.charge) || bucket.index >= tallies_.size()) continue;
    const Usage& usage = tallies_[bucket.index].usage;
    if (usage.count == 0) continue;
    const double factor = static_cast<double>(entry.count) / usage.count;
    const Arithmetic arithmetic =
        bucket.index < arithmetic_.size() ? arithmetic_[bucket.index] : Arithmetic();
    sums.usage.Add(usage, factor);
    sums.arithmetic.Add(arithmetic, factor);
    if (bucket.name == nullptr || !Multiplies(bucket.name->traits.family)) continue;
    sums.multiplying += factor * usage.time;
    sums.uncounted += factor * (usage.time - arithmetic.counted);
  }
  return sums;
}

// Devices count by their shares of the time. Their errors are not taken to cancel.
Measurements Hardware::MetricsOf(std::span<const Entry> entries) const {
  std::array<Measured, kMeasures> sums{};
  std::array<double, kMeasures> tolerances{};
  std::array<double, kMeasures> times{};
  double all = 0;
  for (const MetricFit& fit : fits_) {
    const auto [measurements, length] = fit.For(entries);
    const double time = Seconds(length);
    all += time;
    for (size_t measure = 0; measure < kMeasures; ++measure) {
      const std::optional<Measured>& one = measurements[measure];
      if (!one) continue;
      sums[measure].value += time * one->value;
      sums[measure].error += time * one->error;
      tolerances[measure] += time * fit.Tolerance(measure);
      times[measure] += time;
    }
  }
  Measurements measurements;
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    const double time = times[measure];
    if (time > (1 - kMostMissing) * all && sums[measure].error <= tolerances[measure])
      measurements[measure] = {sums[measure].value / time, sums[measure].error / time};
  }
  return measurements;
}

Reach Hardware::ReachOf(std::span<const Entry> entries) const {
  const auto [usage, arithmetic, multiplying, uncounted] = Sum(entries);
  Reach reach{.measurements = MetricsOf(entries)};
  const double nearly_all = (1 - kMostMissing) * usage.time;
  if (usage.time <= 0) return reach;
  if (usage.shaped > nearly_all) {
    reach.occupancy = usage.occupancy / usage.shaped;
    reach.waves = usage.waves / usage.shaped;
    reach.occupancy_limit = static_cast<model::Occupancy::Limit>(
        std::ranges::max_element(usage.limited) - usage.limited.begin());
  }
  // Some calls of one kernel can speak for the others, but no kernel speaks for another.
  const bool is_one_kernel = std::ranges::all_of(
      entries, [&](const Entry& entry) { return entry.bucket->name == entries[0].bucket->name; });
  const double enough = is_one_kernel ? usage.time / 2 : nearly_all;
  if (arithmetic.sized > enough) reach.operand_bytes_per_s = arithmetic.bytes / arithmetic.sized;
  const bool has_products = arithmetic.flops > 0 && uncounted <= kMostMissing * multiplying;
  if (has_products) reach.flops = arithmetic.flops;
  if (arithmetic.done == 0 || (!has_products && arithmetic.counted <= enough)) return reach;
  const double time = is_one_kernel ? arithmetic.counted : usage.time - uncounted;
  reach.flops_per_s = arithmetic.done / time;
  if (arithmetic.flops > 0 && arithmetic.peakless == 0)
    reach.share_of_peak = arithmetic.done_at_peak / time;
  return reach;
}

Utilization Hardware::UseOf(const model::Device* device, const TimeSpent& spent, uint64_t steps,
                            Time start, Time end) const {
  Utilization use;
  if (const auto log = logs_.find(device); log != logs_.end())
    use.means = log->second.MeansBetween(start, end);
  const Sums sums = Sum(spent.entries);
  const Arithmetic& arithmetic = sums.arithmetic;
  const double length = Seconds(spent.Length());
  if (arithmetic.flops == 0 || length <= 0 || sums.uncounted > kMostMissing * sums.multiplying ||
      Seconds(spent.Sum(Charge::kUntimed).total) > kMostMissing * length) {
    return use;
  }
  if (steps > 0) use.flops_per_step = arithmetic.flops / static_cast<double>(steps);
  use.flops_per_s = arithmetic.flops / length;
  if (arithmetic.peakless == 0) use.flops_utilization = arithmetic.at_peak / length;
  return use;
}

}  // namespace gpurec::analysis
