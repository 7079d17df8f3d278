#include "analysis/estimate.h"

#include "event/cost.h"

namespace gpurec::analysis {

void Extrapolation::Add(const model::GpuOp& op, const Account* account) {
  const Duration length = op.end - op.start;
  if (op.weight > 1) {
    untimed_.Post(
        {.account = account, .count = op.weight - 1, .total = Scaled(length, op.weight - 1)});
  }
  Samples& samples = by_process_[op.process->id];
  if (samples.number != op.sample) Close(samples);
  samples.number = op.sample;
  samples.weight = op.weight;
  samples.by_name[SlotOf(op.name)].now += static_cast<double>(length.count());
}

// The spread is taken from the differences between neighbours, so that a slow drift adds none.
void Extrapolation::Close(Samples& samples) {
  if (samples.by_name.empty()) return;
  const double factor = samples.is_first ? 0 : samples.weight * (samples.weight - 1) / 2;
  variances_.resize(std::max(variances_.size(), samples.by_name.rbegin()->first + 1));
  for (auto& [slot, series] : samples.by_name) {
    variances_[slot] += factor * std::pow(series.now - series.before, 2);
    series = {.before = series.now};
  }
  std::erase_if(samples.by_name, [](const auto& entry) { return entry.second.before == 0; });
  samples.is_first = false;
}

std::vector<Duration> Extrapolation::TakeErrors() {
  for (auto& [id, samples] : by_process_) Close(samples);
  by_process_.clear();
  std::vector<Duration> errors(variances_.size());
  std::ranges::transform(variances_, errors.begin(),
                         [](double variance) { return Scaled(Duration(2), std::sqrt(variance)); });
  return errors;
}

std::optional<RecorderCost> EstimateCost(const model::Process& process, const Recorded& recorded,
                                         const DeviceSummary* device) {
  Duration span = device != nullptr ? device->span : Duration();
  const Duration timed = device != nullptr ? span - device->untimed : Duration();
  // Timed work says nothing of the time after the last sample.
  if ((device == nullptr || recorded.unsampled_launches > 0) && process.start && process.end) {
    span =
        std::max(span, *process.end - (span > Duration::zero() ? device->start : *process.start));
  }
  if (!process.run->imported_from.empty() || span <= Duration::zero()) return std::nullopt;

  const auto ns = [](Duration each, uint64_t count = 1) {
    return static_cast<double>(each.count()) * static_cast<double>(count);
  };
  const double idle_share = timed > Duration::zero() ? 1 - (ns(device->times.busy) / ns(timed)) : 1;
  const double unsampled =
      idle_share *
      (ns(event::cost::kUnsampledLaunch, recorded.unsampled_launches) +
       ns(event::cost::kAllocation, recorded.allocations) + ns(event::cost::kZone, recorded.zones));
  const double all = unsampled + ns(event::cost::kTimedOp, recorded.timed_ops) +
                     ns(event::cost::kSample, recorded.samples);
  const uint32_t ppm = process.run->budget_ppm;
  return RecorderCost{.time = Scaled(Duration(1), all),
                      .share = std::min(all / ns(span), 1.0),
                      .unsampled_share = std::min(unsampled / ns(span), 1.0),
                      .budget = ppm > 0 ? std::optional(ppm / 1e6) : std::nullopt};
}

}  // namespace gpurec::analysis
