#include "analysis/steps/steps.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kExcessesKept = 3;

bool IsNumbered(std::string_view name, std::string_view stem) {
  return name.size() >= stem.size() &&
         name.find_first_not_of("0123456789#_:= ", stem.size()) == std::string_view::npos;
}

// By the nearest rank, so that it is the length of a real step.
Duration Percentile(const std::vector<Duration>& sorted, size_t percent) {
  return sorted[(((sorted.size() * percent) + 99) / 100) - 1];
}

// `all` covers `count` steps, of which `one` is one.
std::vector<Excess> ExcessOf(const TimeSpent& one, TimeSpent all, uint64_t count) {
  if (count < 2) return {};
  for (const Entry& entry : one.entries) all.entries.push_back({entry.bucket, 0, -entry.total});
  std::vector<Excess> excess = ExcessOver(one, all, count - 1);
  excess.resize(std::min(excess.size(), kExcessesKept));
  while (!excess.empty() && excess.back().time < excess.front().time / 10) excess.pop_back();
  return excess;
}

}  // namespace

std::string_view ToString(StepSource source) {
  constexpr auto kNames = std::to_array<std::string_view>({"", "sequence", "zone", "mark"});
  return kNames.at(static_cast<size_t>(source));
}

bool NamesAStep(std::string_view name, std::string_view wanted) {
  if (!wanted.empty()) return name.starts_with(wanted) && IsNumbered(name, wanted);
  constexpr auto kUsual = std::to_array<std::string_view>(
      {"profilerstep", "step", "iter", "iteration", "train_step", "training_step"});
  return std::ranges::any_of(kUsual, [&](std::string_view stem) {
    return IsNumbered(name, stem) && ContainsInAnyCase(name.substr(0, stem.size()), stem);
  });
}

std::vector<Duration> Steps::SteadyLengths() const {
  std::vector<Duration> lengths;
  for (const Step& step : list) {
    if (step.steady) lengths.push_back(step.length());
  }
  std::ranges::sort(lengths);
  return lengths;
}

void StepLog::Restart() {
  for (const Detailed& early : early_) outside_.Add(early.spent);
  for (BucketSums* sums : {&later_, &open_}) {
    outside_.Add(sums->spent());
    sums->Clear();
  }
  early_.clear();
  sample_.clear();
  slowest_later_ = {};
  count_ = later_count_ = later_timed_ = 0;
}

void StepLog::Close(Step step) {
  const TimeSpent& spent = open_.spent();
  step.number = first_number_ + count_++;
  step.busy = spent.times.busy;
  step.exposed_comm = spent.times.exposed_comm();
  if (count_ <= kMaxWarmUp || !step.steady) {
    early_.push_back({step, spent});
  } else {
    later_.Add(spent);
    ++later_count_;
    later_timed_ += step.ops > 0 ? 1 : 0;
    later_end_ = step.end;
    if (later_count_ == 1 || step.length() > slowest_later_.step.length()) {
      slowest_later_ = {step, spent};
    }
    Sample(step);
  }
  open_.Clear();
}

void StepLog::Sample(const Step& step) {
  if (sample_.size() < max_steps_) {
    sample_.push_back(step);
  } else if (const uint64_t place = random_() % later_count_; place < sample_.size()) {
    sample_[place] = step;
  }
}

// The steps at the start that are each a quarter slower than the median.
uint64_t StepLog::CountWarmUp() const {
  if (count_ < 3 || first_number_ > 1) return 0;
  std::vector<Duration> lengths;
  lengths.reserve(sample_.size() + early_.size());
  for (const Step& step : sample_) lengths.push_back(step.length());
  for (const Detailed& early : std::span(early_).subspan(1)) lengths.push_back(early.step.length());
  std::ranges::sort(lengths);
  const Duration usual = Percentile(lengths, 50);
  uint64_t warm_up = 0;
  while (warm_up < std::min<uint64_t>(kMaxWarmUp, count_ / 2) &&
         early_[warm_up].step.length() > usual + (usual / 4)) {
    ++warm_up;
  }
  return warm_up;
}

StepLog::Result StepLog::Finish() {
  Steps steps{.count = count_,
              .warm_up = CountWarmUp(),
              .steady_count = later_count_,
              .timed_count = later_timed_,
              .steady_end = later_count_ > 0 ? later_end_ : Time::min(),
              .list = std::move(sample_)};
  BucketSums& steady = later_;
  const Detailed* slowest = later_count_ > 0 ? &slowest_later_ : nullptr;
  for (Detailed& early : early_) {
    Step& step = early.step;
    step.steady &= step.number > steps.warm_up;
    steps.list.push_back(step);
    (step.steady ? steady : outside_).Add(early.spent);
    if (step.number == steps.warm_up) steps.steady_start = step.end;
    if (!step.steady) continue;
    if (step.number == first_number_) steps.steady_start = step.start;
    ++steps.steady_count;
    steps.timed_count += step.ops > 0 ? 1 : 0;
    steps.steady_end = std::max(steps.steady_end, step.end);
    if (slowest == nullptr || step.length() > slowest->step.length()) slowest = &early;
  }
  steps.sampled = steps.list.size() < count_;
  outside_.Add(open_.spent());
  outside_.Add(steady.spent());
  if (slowest == nullptr) return {.whole = outside_.spent(), .steady = outside_.spent()};

  std::ranges::sort(steps.list, {}, &Step::number);
  const std::vector<Duration> lengths = steps.SteadyLengths();
  steps.median = Percentile(lengths, 50);
  steps.p99 = Percentile(lengths, 99);
  steps.slowest = slowest->step;
  steps.slowest_excess = ExcessOf(slowest->spent, steady.spent(), steps.timed_count);
  return {.steps = std::move(steps), .whole = outside_.spent(), .steady = steady.spent()};
}

}  // namespace gpurec::analysis
