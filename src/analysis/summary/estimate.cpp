#include "analysis/summary/estimate.h"

#include "trace/event/cost.h"

namespace gpurec::analysis {
namespace {

// Work that starts later than this after its launch has stood in a queue.
constexpr Duration kLongestLag = std::chrono::microseconds(50);
constexpr Duration kLongestGatedLag = std::chrono::milliseconds(1);

double Nanoseconds(Duration each, uint64_t count = 1) {
  return static_cast<double>(each.count()) * static_cast<double>(count);
}

// The launches of several threads come in no exact order.
void Cool(Recorded& recorded, Time launched) {
  const Duration apart = launched - std::exchange(recorded.last_launch, launched);
  recorded.cooling += std::min(std::chrono::abs(apart), event::cost::kCoolingTime);
}

double AwaitedShare(const Recorded& recorded) {
  if (recorded.timed_ops == 0) return 1;
  return static_cast<double>(recorded.awaited_ops) / static_cast<double>(recorded.timed_ops);
}

// Zones and the allocations of pools are not made in a call to the driver, and so were not
// measured.
RecorderCost MeasuredCost(const model::Process& process, const Recorded& recorded,
                          const event::Spending& spent) {
  // A GPU that has work in its queue hides what the host spends.
  const double exposed = recorded.replays.nodes() > 0 ? 1 : AwaitedShare(recorded);
  const uint64_t pooled = recorded.allocations - recorded.cuda_allocations;
  const double logging = static_cast<double>(spent.logging_ns) +
                         (exposed * (Nanoseconds(event::cost::kAllocation, pooled) +
                                     Nanoseconds(event::cost::kZone, recorded.zones)));
  const double all = logging + static_cast<double>(spent.timing_ns);
  const double active = std::max({static_cast<double>(spent.active_ns) - all, all, 1.0});
  return {.time = Scaled(Duration(1), all),
          .share = all / active,
          .unsampled_share = logging / active,
          .budget = process.run->budget_ppm / 1e6,
          .setup = Scaled(Duration(1), static_cast<double>(spent.setup_ns)),
          .raised = Scaled(Duration(1), static_cast<double>(spent.raised_ns))};
}

}  // namespace

void Extrapolation::Add(const model::GpuOp& op, const Bucket* bucket) {
  const Duration length = op.end - op.start;
  if (op.weight > 1) {
    untimed_.Count(
        {.bucket = bucket, .count = op.weight - 1, .total = Scaled(length, op.weight - 1)});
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

void Replays::AddNode(const model::GpuOp& op) {
  if (op.call != last_call_) {
    awaited_ += uint64_t{LastWasAwaited()};
    ++timed_;
    last_call_ = op.call;
    last_nodes_ = 0;
    last_lag_ = Duration::max();
  }
  ++nodes_;
  ++last_nodes_;
  last_lag_ = std::min(last_lag_, op.start - op.launched);
}

void Replays::AddCall(Duration length, bool timed) {
  ++(timed ? timed_calls_ : untimed_calls_);
  if (timed) timed_call_time_ += length;
}

bool Replays::LastWasAwaited() const {
  return timed_ > 0 && Nanoseconds(last_lag_) - Nanoseconds(kLongestLag) <=
                           Nanoseconds(event::cost::kMostForANode, last_nodes_);
}

std::pair<double, double> Replays::Cost() const {
  if (timed_ == 0) return {};
  const auto timed = static_cast<double>(timed_);
  const double awaited = static_cast<double>(awaited_ + uint64_t{LastWasAwaited()}) / timed;
  const double nodes_each = static_cast<double>(nodes_) / timed;
  const double in_timed_calls = std::clamp(
      Nanoseconds(timed_call_time_) - Nanoseconds(event::cost::kPlainReplay, timed_calls_), 0.0,
      nodes_each * Nanoseconds(event::cost::kMostForANode, timed_calls_));
  const double untimed = nodes_each * Nanoseconds(event::cost::kUnsampledNode, untimed_calls_);
  const double floor = nodes_each * Nanoseconds(event::cost::kUnsampledNode, timed_calls_);
  return {
      std::lerp(Nanoseconds(event::cost::kTimedNode, nodes_), in_timed_calls + untimed, awaited),
      awaited * (untimed + std::min(floor, in_timed_calls))};
}

void Recorded::AddTimed(const model::GpuOp& op) {
  if (op.graph != 0 && op.call != 0 && op.device != nullptr &&
      op.device->api == event::Api::kCuda) {
    replays.AddNode(op);
  } else {
    ++timed_ops;
    awaited_ops += uint64_t{op.start - op.launched <=
                            (op.cohort == event::CohortId::kNone ? kLongestLag : kLongestGatedLag)};
    Cool(*this, op.launched);
  }
}

void Recorded::AddUnsampled(const model::GpuOp& op) {
  ++unsampled_launches;
  Cool(*this, op.launched);
}

void Recorded::Add(const model::Allocation& allocation) {
  const model::Name* pool = allocation.pool->name;
  ++allocations;
  cuda_allocations += uint64_t{pool != nullptr && pool->text.starts_with("CUDA ")};
}

void Recorded::Add(const event::Spending& more) {
  event::Spending& all = spent ? *spent : spent.emplace();
  for (const auto part :
       {&event::Spending::active_ns, &event::Spending::logging_ns, &event::Spending::timing_ns,
        &event::Spending::setup_ns, &event::Spending::raised_ns}) {
    Accumulate(all.*part, more.*part);
  }
}

std::optional<RecorderCost> EstimateCost(const model::Process& process, const Recorded& recorded,
                                         const DeviceSummary* device) {
  if (recorded.spent) return MeasuredCost(process, recorded, *recorded.spent);
  Duration span = device != nullptr ? device->span : Duration();
  // Timed work says nothing of the time after the last sample.
  if ((device == nullptr || recorded.unsampled_launches > 0) && process.start && process.end) {
    span =
        std::max(span, *process.end - (span > Duration::zero() ? device->start : *process.start));
  }
  if (!process.run->imported_from.empty() || span <= Duration::zero()) return std::nullopt;

  namespace cost = event::cost;
  // The host's costs count only while the GPU is waiting for the host, and the GPU's the rest.
  const double awaited = AwaitedShare(recorded);
  const uint64_t launches = std::max<uint64_t>(recorded.timed_ops + recorded.unsampled_launches, 1);
  const double cold = Nanoseconds(recorded.cooling) / Nanoseconds(cost::kCoolingTime, launches);
  const auto launching = [&](cost::Launch each, uint64_t count) {
    return std::lerp(Nanoseconds(each.warm, count), Nanoseconds(each.cold, count), cold);
  };
  const double on_host = awaited * (launching(cost::kUnsampledLaunch, recorded.unsampled_launches) +
                                    Nanoseconds(cost::kAllocation, recorded.allocations) +
                                    Nanoseconds(cost::kZone, recorded.zones));
  const auto [replays, untimed_replays] = recorded.replays.Cost();
  const double unsampled = on_host + untimed_replays;
  const double timed = std::lerp(Nanoseconds(cost::kTimedOp, recorded.timed_ops),
                                 launching(cost::kTimedLaunch, recorded.timed_ops), awaited);
  const double all = on_host + replays + timed + Nanoseconds(cost::kSample, recorded.samples);
  const uint32_t ppm = process.run->budget_ppm;
  return RecorderCost{.time = Scaled(Duration(1), all),
                      .share = std::min(all / Nanoseconds(span), 1.0),
                      .unsampled_share = std::min(unsampled / Nanoseconds(span), 1.0),
                      .budget = ppm > 0 ? std::optional(ppm / 1e6) : std::nullopt};
}

}  // namespace gpurec::analysis
