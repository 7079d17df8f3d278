#include "analysis/live/slow_steps.h"

#include <algorithm>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

constexpr uint64_t kFewestOfAKind = 3;
constexpr uint64_t kFewestMarked = 8;
constexpr uint64_t kFewestFound = 16;  // Start-up has loops too.
constexpr size_t kExcessesTold = 3;

}  // namespace

void SlowSteps::Recent::Add(const Step& step, const TimeSpent& spent, bool is_slow) {
  if (lengths_.size() < kKept) lengths_.emplace_back();
  lengths_[count_++ % kKept] = step.length();
  if (is_slow) return;
  if (summed_[0] == kKept) {
    std::swap(sums_[0], sums_[1]);
    sums_[0].Clear();
    summed_ = {0, kKept};
  }
  sums_[0].Add(spent);
  ++summed_[0];
}

Duration SlowSteps::Recent::Length(size_t percent) const {
  if (lengths_.empty()) return {};
  std::vector<Duration> lengths = lengths_;
  const auto place = lengths.begin() + static_cast<ptrdiff_t>((lengths.size() - 1) * percent / 100);
  std::ranges::nth_element(lengths, place);
  return *place;
}

std::vector<Excess> SlowSteps::Recent::ExcessOf(const TimeSpent& spent) const {
  BucketSums others = sums_[0];
  others.Add(sums_[1].spent());
  const uint64_t count = std::max<uint64_t>(summed_[0] + summed_[1], 1);
  std::vector<Excess> excess = ExcessOver(spent, others.spent(), count);
  const Entry untimed = spent.Sum(Charge::kUntimed);
  const Duration more =
      untimed.total - (others.spent().Sum(Charge::kUntimed).total / static_cast<int64_t>(count));
  if (more > Duration::zero()) excess.push_back({untimed.bucket, more});
  SortLargestFirst(excess, &Excess::time);
  excess.resize(std::min(excess.size(), kExcessesTold));
  while (!excess.empty() && excess.back().time < excess.front().time / 10) excess.pop_back();
  return excess;
}

bool SlowSteps::IsSlow(const Step& step, StepSource source, const Recent& like) const {
  if (limit_) return step.length() > *limit_ && all_.count() > 0;
  if (step.length() < kLeastExcess ||
      all_.count() < (source == StepSource::kSequence ? kFewestFound : kFewestMarked)) {
    return false;
  }
  const Duration high = like.Length(90);
  return step.length() > high + std::max(high, kLeastExcess);
}

std::optional<Slowness> SlowSteps::Judge(const Step& step, StepSource source,
                                         const TimeSpent& spent) {
  // Steps leave no time out, unless they are those of another loop.
  if (std::exchange(last_end_, step.end) != step.start) {
    all_ = {};
    by_kind_.clear();
  }
  if (!step.steady) return std::nullopt;
  Recent& kind = by_kind_[step.kind];
  const Recent& like = kind.count() >= kFewestOfAKind ? kind : all_;
  std::optional<Slowness> slowness;
  if (IsSlow(step, source, like)) slowness = {like.Length(50), like.ExcessOf(spent)};
  // The first step is no model for the others.
  const bool is_unusual = slowness || all_.count() == 0;
  all_.Add(step, spent, is_unusual);
  kind.Add(step, spent, is_unusual);
  return slowness;
}

}  // namespace gpurec::analysis
