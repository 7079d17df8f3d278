#include "analysis/steps/step_log.h"

#include <algorithm>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kExcessesKept = 3;

// `all` covers `count` steps, of which `one` is one.
std::vector<Excess> ExcessOf(const TimeSpent& one, TimeSpent all, uint64_t count) {
  if (count < 2) return {};
  for (const Entry& entry : one.entries) all.entries.push_back({entry.bucket, 0, -entry.total});
  std::vector<Excess> excess = ExcessOver(one, all, count - 1);
  excess.resize(std::min(excess.size(), kExcessesKept));
  while (!excess.empty() && excess.back().time < excess.front().time / 10) excess.pop_back();
  return excess;
}

void NumberRequests(Steps& steps) {
  uint32_t request = 0;
  for (bool was_prefill = false; Step& step : steps.list) {
    const bool is_prefill = steps.IsPrefill(step);
    if (!std::exchange(was_prefill, is_prefill) && is_prefill) ++request;
    step.request = request;
  }
  // A first token that compiles has other kernels too, but only so many steps are a prefill.
  auto prefills = std::ranges::count_if(
      steps.list, [&](const Step& step) { return step.request == 2 && steps.IsPrefill(step); });
  for (Step& step : steps.list) {
    if (step.request == 1 && prefills-- <= 0) step.kind = steps.decode;
  }
}

}  // namespace

void StepLog::Abandon() {
  outside_.Add(open_.spent());
  open_.Clear();
}

void StepLog::Restart() {
  Abandon();
  for (const Series& series : std::exchange(series_, {})) outside_.Add(series.spent);
  outside_.Add(latest_.spent());
  latest_.Clear();
  kinds_ = {};
  early_.clear();
  sample_.clear();
  count_ = 0;
}

bool StepLog::BeginsSeries(const Step& step) const {
  if (series_.empty() || count_ <= kEarlySteps + 1) return true;
  const Series& last = series_.back();
  const bool second_request = step.kind != last.last.kind && series_.size() < 2 * kEarlySteps;
  return series_.size() < kMostSeries && (second_request || step.idle() < last.least_idle / 2);
}

void StepLog::Close(Step step, const Observer& observer) {
  const TimeSpent& spent = open_.spent();
  step.number = first_number_ + count_++;
  step.busy = spent.times.busy;
  step.exposed_comm = spent.times.exposed_comm();
  step.kind = kinds_.Classify(spent, step.blocks);
  Sample(step);
  if (observer) observer(step, spent);
  if (!step.steady) {
    Abandon();
    return;
  }
  if (BeginsSeries(step)) {
    if (!series_.empty()) series_.back().spent = latest_.spent();
    latest_.Clear();
    series_.push_back({.first = step});
  }
  Series& series = series_.back();
  latest_.Add(spent);
  series.last = step;
  series.timed += step.ops > 0 ? 1 : 0;
  series.time += step.length();
  series.least_idle = std::min(series.least_idle, std::max(step.idle(), Duration()));
  // A step that is alone in its series has the series' sums.
  if (++series.count == 1) {
    series.slowest.step = series.idlest.step = step;
    if (count_ > kEarlySteps) series.slowest.spent = series.idlest.spent = spent;
  }
  if (step.length() > series.slowest.step.length()) series.slowest = {step, spent};
  if (step.idle() > series.idlest.step.idle()) series.idlest = {step, spent};
  open_.Clear();
}

TimeSpent StepLog::SoFar() const {
  BucketSums all = outside_;
  for (const Series& series : series_) all.Add(series.spent);
  all.Add(latest_.spent());
  all.Add(open_.spent());
  return all.spent();
}

void StepLog::Sample(const Step& step) {
  if (count_ <= kEarlySteps) {
    early_.push_back(step);
  } else if (sample_.size() < max_steps_) {
    sample_.push_back(step);
  } else if (const uint64_t place = random_() % (count_ - kEarlySteps); place < sample_.size()) {
    sample_[place] = step;
  }
}

// The series at the start in which an early step is a quarter slower than the median, or every
// later one is idle for as long as two usual steps. Requests warm up as a whole.
size_t StepLog::CountWarmUp(const Steps& steps) const {
  if (count_ < 3 || first_number_ > 1) return 0;
  std::vector<Duration> lengths;
  for (const Step& step : std::span(steps.list).subspan(1)) lengths.push_back(step.length());
  const Duration usual = Median(std::move(lengths), true);
  const auto may_be = [&](size_t index) {
    return index + 1 < series_.size() && series_[index].last.number <= count_ / 2;
  };
  const auto is_slow = [&](size_t index) {
    if (!may_be(index)) return false;
    const Series& series = series_[index];
    return series.first.number <= kEarlySteps ? series.time > usual + (usual / 4)
                                              : series.least_idle > 2 * usual;
  };
  // What the first step waited for may have come before its first launch, and so not be in it.
  size_t warm = is_slow(1) && is_slow(2) ? 1 : 0;
  while (is_slow(warm)) ++warm;
  if (warm == 0 || steps.requests == 0) return warm;
  size_t whole = warm;
  const auto begins_request = [&] {
    return steps.IsPrefill(series_[whole].first) && !steps.IsPrefill(series_[whole - 1].last);
  };
  while (!begins_request() && may_be(whole)) ++whole;
  return begins_request() ? whole : warm;
}

StepLog::Result StepLog::Finish() {
  Abandon();
  if (series_.empty()) return {.whole = outside_.spent(), .steady = outside_.spent()};
  series_.back().spent = latest_.spent();
  Steps steps{.count = count_, .list = std::move(sample_)};
  steps.list.insert(steps.list.end(), early_.begin(), early_.end());
  std::ranges::sort(steps.list, {}, &Step::number);
  steps.sampled = steps.list.size() < count_;
  if (const auto requests = kinds_.AsRequests()) {
    steps.requests = requests->count;
    steps.decode = requests->decode;
    if (!steps.sampled) NumberRequests(steps);
  }

  const size_t warm = CountWarmUp(steps);
  BucketSums warm_up;
  BucketSums steady;
  for (const Series& series : std::span(series_).first(warm)) warm_up.Add(series.spent);
  const std::span rest = std::span(series_).subspan(warm);
  for (const Series& series : rest) {
    steady.Add(series.spent);
    steps.steady_count += series.count;
    steps.timed_count += series.timed;
    steps.steady_time += series.time;
  }
  steps.warm_up = warm > 0 ? series_[warm - 1].last.number : 0;
  steps.steady_start = rest.front().first.start;
  steps.steady_end = rest.back().last.end;
  for (Step& step : steps.list) step.steady &= step.number > steps.warm_up;

  const auto worst = [&](Detailed Series::* which, Duration (Step::*measure)() const, Step& step) {
    const Series& series = *std::ranges::max_element(
        rest, {}, [&](const Series& each) { return ((each.*which).step.*measure)(); });
    step = (series.*which).step;
    const TimeSpent& spent = series.count == 1 ? series.spent : (series.*which).spent;
    return ExcessOf(spent, steady.spent(), steps.timed_count);
  };
  steps.slowest_excess = worst(&Series::slowest, &Step::length, steps.slowest);
  steps.idlest_excess = worst(&Series::idlest, &Step::idle, steps.idlest);
  std::vector<Duration> lengths = steps.SteadyLengths();
  if (lengths.empty()) lengths.push_back(steps.slowest.length());
  steps.median = Percentile(lengths, 50);
  steps.p99 = Percentile(lengths, 99);
  if (lengths = steps.SteadyLengths(true); !lengths.empty())
    steps.prefill_median = Percentile(lengths, 50);
  outside_.Add(warm_up.spent());
  outside_.Add(steady.spent());
  return {std::move(steps), outside_.spent(), steady.spent(), warm_up.spent()};
}

}  // namespace gpurec::analysis
