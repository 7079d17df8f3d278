#include "analysis/hardware/metric_log.h"

#include <algorithm>

namespace gpurec::analysis {
namespace {

constexpr int kStretchBits = 28;  // About a quarter of a second.
constexpr int64_t kLongestStride = int64_t{1} << 32;
constexpr size_t kMostMetricSamples = size_t{1} << 15;
constexpr size_t kMostRuns = size_t{1} << 20;
constexpr size_t kMostKinds = size_t{1} << 15;
constexpr size_t kMostSpoilt = size_t{1} << 14;

int64_t StretchOf(Time time) { return ToNs(time) >> kStretchBits; }

// The measure that a metric adds to, and by what factor.
std::pair<Measure, double> MeasureOf(const event::Metric& metric, const model::Device& device) {
  using E = event::MetricSample;
  const auto field = metric.field;
  if (field == &E::clock) return {kClock, 1};
  if (field == &E::sm) return {kSm, 0.01};
  if (field == &E::warps) return {kWarps, 0.01};
  if (field == &E::issue) return {kIssue, 0.01};
  if (field == &E::tensor) return {kTensor, 0.01};
  if (field == &E::dram) return {kDram, 0.01 * static_cast<double>(device.memory_bytes_per_s)};
  if (field == &E::dram_read || field == &E::dram_write) return {kDram, 1};
  return {field == &E::pcie_in || field == &E::pcie_out ? kPcie : kNvlink, 1};
}

}  // namespace

bool MetricLog::Keeps(const Sample& sample) const {
  return stride_ == 1 || (StretchOf(sample.start) % stride_ == 0 &&
                          StretchOf(sample.start) == StretchOf(sample.end));
}

bool MetricLog::Keeps(const Run& run) const {
  return (StretchOf(run.end) & -stride_) >= StretchOf(run.start);
}

void MetricLog::ThinIfFull() {
  while (samples_.size() >= kMostMetricSamples || runs_.size() >= kMostRuns) {
    if (stride_ == kLongestStride) {  // Only a damaged trace has so much in one stretch.
      samples_.clear();
      runs_.clear();
      Spoil(Time::min(), Time::max());
      return;
    }
    stride_ *= 2;
    std::erase_if(samples_, [this](const Sample& sample) { return !Keeps(sample); });
    std::erase_if(runs_, [this](const Run& run) { return !Keeps(run); });
  }
}

void MetricLog::Add(const model::DeviceMetric& row) {
  if (samples_.empty() || samples_.back().start != row.start || samples_.back().end != row.end) {
    ThinIfFull();
    if (!Keeps(Sample{row.start, row.end})) return;
    samples_.push_back({row.start, row.end});
  }
  Sample& sample = samples_.back();
  const auto [measure, factor] = MeasureOf(*row.metric, *row.device);
  sample.values[measure] += static_cast<float>(row.value * factor);
  if (factor > 0) sample.known |= static_cast<uint8_t>(1U << measure);
  sample.is_coarse |= row.metric->field == &event::MetricSample::dram;
}

uint32_t MetricLog::KindOf(const KindKey& key, Duration length) {
  constexpr Duration kJitter = std::chrono::microseconds(2);
  if (const auto known = kinds_by_key_.find(key); known != kinds_by_key_.end()) {
    for (const uint32_t kind : known->second) {
      const Duration mean = kinds_[kind].mean();
      if (std::chrono::abs(length - mean) <= (mean / 5) + kJitter) return kind;
    }
  }
  if (kinds_.size() == kMostKinds) return 0;
  const model::Name* name = std::get<0>(key);
  kinds_.push_back({.family = name != nullptr ? name->traits.family : model::Family::kOther});
  return kinds_by_key_[key].emplace_back(static_cast<uint32_t>(kinds_.size() - 1));
}

void MetricLog::Add(const model::GpuOp& op, const Bucket& bucket, float size) {
  const model::Name* shapes = bucket.zones != nullptr ? bucket.zones->site.detail : nullptr;
  const Duration length = op.end - op.start;
  const Run run{op.start, op.end, KindOf({op.name, bucket.stack, shapes, size}, length)};
  Portion& portion = portions_[{bucket.index, run.kind}];
  ++portion.count;
  ++kinds_[run.kind].count;
  Accumulate(portion.total, length);
  Accumulate(kinds_[run.kind].total, length);
  ThinIfFull();
  if (Keeps(run) && length > Duration::zero()) runs_.push_back(run);
}

void MetricLog::Spoil(Time start, Time end) {
  if (!spoilt_.empty() && (spoilt_.size() == kMostSpoilt ||
                           (start <= spoilt_.back().second && end >= spoilt_.back().first))) {
    spoilt_.back() = {std::min(spoilt_.back().first, start), std::max(spoilt_.back().second, end)};
  } else {
    spoilt_.emplace_back(start, end);
  }
}

// Of several runs on one GPU, one has the counters and the others have NVML's.
void MetricLog::Finish() {
  if (!std::ranges::all_of(samples_, &Sample::is_coarse))
    std::erase_if(samples_, [](const Sample& sample) { return sample.is_coarse; });
  std::ranges::sort(samples_, {}, &Sample::start);
  std::ranges::sort(runs_, {}, [](const Run& run) { return std::pair(run.start, run.kind); });
  std::ranges::sort(spoilt_);
}

MeanMeasures MetricLog::MeansBetween(Time start, Time end) const {
  MeanMeasures means;
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    double sum = 0;
    double time = 0;
    for (const Sample& sample : samples_) {
      if (!sample.Has(measure) || sample.start < start || sample.end > end) continue;
      const auto length = static_cast<double>((sample.end - sample.start).count());
      sum += length * sample.values[measure];
      time += length;
    }
    if (time > 0) means[measure] = sum / time;
  }
  return means;
}

std::vector<MetricLog::Sample> MetricLog::CleanSamples() const {
  if (runs_.empty()) return {};
  const Time last = std::ranges::max(runs_, {}, &Run::end).end;
  std::vector<Sample> clean;
  Time spoilt_until = runs_.front().start;
  auto next = spoilt_.begin();
  for (const Sample& sample : samples_) {
    for (; next != spoilt_.end() && next->first < sample.end; ++next)
      spoilt_until = std::max(spoilt_until, next->second);
    if (sample.start < spoilt_until || sample.end > last) continue;
    clean.push_back(sample);
    spoilt_until = sample.end;  // So that none overlap.
  }
  return clean;
}

}  // namespace gpurec::analysis
