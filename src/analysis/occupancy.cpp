#include "analysis/occupancy.h"

#include <algorithm>

#include "base/text.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kSmallestFold = 4096;

}  // namespace

WorkClass ClassOfKernel(std::string_view name) {
  if (name.starts_with("MEMORY_COPY_") || name.starts_with("__amd_rocclr_copyBuffer")) {
    return WorkClass::kCopy;
  }
  for (const std::string_view word : {"nccl", "rccl", "cross_device_reduce"}) {
    if (ContainsInAnyCase(name, word)) return WorkClass::kComm;
  }
  return WorkClass::kCompute;
}

void Occupancy::Union::Add(const Interval& interval) {
  if (interval.end <= covered) return;
  length += interval.end - std::max(interval.start, covered);
  covered = interval.end;
}

void Occupancy::Add(Time start, Time end, WorkClass work_class) {
  exact_ &= start >= folded_until_;
  first_start_ = std::min(first_start_, start);
  held_.push_back({.start = start, .end = end, .work_class = work_class});
  if (held_.size() >= kMaxHeld) Fold(Time::max(), kMaxHeld / 2);
}

void Occupancy::Settle(Time time, size_t keep) {
  if (held_.size() >= std::max(next_fold_, keep + kSmallestFold)) Fold(time, keep);
}

void Occupancy::Fold(Time before, size_t keep) {
  if (!std::ranges::is_sorted(held_, {}, &Interval::start)) {
    std::ranges::sort(held_, {}, &Interval::start);
  }
  const auto foldable = held_.end() - static_cast<ptrdiff_t>(std::min(keep, held_.size()));
  const auto end = std::ranges::lower_bound(held_.begin(), foldable, before, {}, &Interval::start);
  for (const Interval& interval : std::ranges::subrange(held_.begin(), end)) {
    any_.Add(interval);
    if (interval.work_class != WorkClass::kCopy) compute_or_comm_.Add(interval);
    if (interval.work_class == WorkClass::kCompute) compute_.Add(interval);
    if (interval.work_class == WorkClass::kComm) comm_.Add(interval);
    folded_until_ = std::max(folded_until_, interval.start);
  }
  held_.erase(held_.begin(), end);
  next_fold_ = held_.size() + (held_.size() / 2);  // So that sorting stays linear overall.
}

BusyTimes Occupancy::Finish() {
  Fold(Time::max(), 0);
  if (first_start_ == Time::max()) return {};
  return {.span = any_.covered - first_start_,
          .busy = any_.length,
          .compute = compute_.length,
          .comm = comm_.length,
          .exposed_comm = std::max(compute_or_comm_.length - compute_.length, Duration()),
          .exposed_copy = std::max(any_.length - compute_or_comm_.length, Duration()),
          .exact = exact_};
}

}  // namespace gpurec::analysis
