#include "analysis/timeline/device_timeline.h"

#include <algorithm>
#include <utility>

namespace gpurec::analysis {
namespace {

constexpr size_t kSmallestFold = 4096;

}  // namespace

void DeviceTimeline::Add(const StepLimit& limit) {
  if (limit.source < source_) return;
  if (limit.source > source_) {
    source_ = limit.source;
    step_name_ = limit.name;
    limits_.clear();
    cycle_.reset();
    stepping_ = false;
  }
  limits_.push_back(limit);
}

// With no work to sweep them away, the first ones become one.
void DeviceTimeline::AddBlindSpot(Time start, Time end) {
  blind_spots_.emplace(start, end);
  if (blind_spots_.size() <= max_held_) return;
  const Stretch first = blind_spots_.top();
  blind_spots_.pop();
  const Stretch both{first.first, std::max(first.second, blind_spots_.top().second)};
  blind_spots_.pop();
  blind_spots_.push(both);
}

void DeviceTimeline::InheritSteps(const DeviceTimeline& other) {
  if (other.stepping_) Add({other.step_.host_start, other.step_name_, other.source_});
  for (const StepLimit& limit : other.limits_) Add(limit);
}

void DeviceTimeline::Settle(Time time, size_t keep) {
  keep = std::min(keep, max_held_ / 2);
  const size_t host_rows = host_.size() + limits_.size();
  if (held_.size() + host_rows < std::max(next_fold_, keep + kSmallestFold)) return;
  // Sweeping looks ahead, but a few operations must not keep the host's rows for ever.
  const size_t ahead = cycle_ ? cycle_->lead + 2 : 1;
  Fold(time, host_rows > max_held_ / 2 ? 0 : std::max(keep, ahead));
}

void DeviceTimeline::HoldAtMost(size_t count) {
  max_held_ = count;
  next_fold_ = 0;
  if (held_.size() >= count) Fold(Time::max(), count / 2);
  held_.shrink_to_fit();
}

bool DeviceTimeline::NeedsCycle() const {
  if (source_ == StepSource::kNone) return options_.may_find_cycle;
  // What repeated only during start-up is not the main loop.
  return cycle_ && stepping_ && step_.ops > 8 * cycle_->length &&
         busy_.covered() - step_.start > step_.start - first_step_start_;
}

void DeviceTimeline::Search(Time before) {
  if (folds_until_search_ > 0) {
    --folds_until_search_;
    return;
  }
  // Past what is settled, samples have come without the work between them.
  const auto end =
      reckoned_ ? std::ranges::lower_bound(held_, before, {}, &Work::start) : held_.end();
  const std::span whole(held_.begin(), end);
  const std::optional<Cycle> found =
      FindCycle(whole.first(std::min(whole.size(), 2 * kSearchWindow)));
  if (!found) {
    folds_until_search_ = std::min<size_t>(searches_failed_++, 8);
    return;
  }
  cycle_ = found;
  cycle_begins_in_ = found->first;
  source_ = StepSource::kSequence;
  stepping_ = false;
}

void DeviceTimeline::Fold(Time before, size_t keep) {
  if (!std::exchange(in_order_, true)) {
    std::ranges::sort(
        held_, {}, [](const Work& work) { return std::tie(work.start, work.end, work.launched); });
  }
  host_.Sort();
  const bool may_search = held_.size() >= kSearchWindow / 2 || keep == 0;
  if (may_search && NeedsCycle()) Search(before);
  if (cycle_ && keep > 0) keep = std::max(keep, cycle_->lead + 2);

  const auto foldable = held_.end() - static_cast<ptrdiff_t>(std::min(keep, held_.size()));
  const auto end = std::ranges::lower_bound(held_.begin(), foldable, before, {}, &Work::start);
  const auto count = static_cast<size_t>(end - held_.begin());
  for (size_t index = 0; index < count; ++index) Sweep(index);
  if (count > 0) folded_until_ = std::max(folded_until_, held_[count - 1].start);
  held_.erase(held_.begin(), end);

  if (host_.size() > HostLog::kRowsNeverTrimmed || limits_.size() > kSmallestFold) TrimHost(before);
  const size_t rows = held_.size() + host_.size() + limits_.size();
  next_fold_ = rows + std::max(rows / 2, kSmallestFold);  // So that the work stays linear overall.
  if (NeedsCycle()) next_fold_ = std::max(next_fold_, kSearchWindow);
}

void DeviceTimeline::TrimHost(Time before) {
  Time horizon = before;
  for (const Work& work : held_) horizon = std::min(horizon, work.launched);
  host_.Trim(horizon);
  while (limits_.size() > kSmallestFold && limits_.front().time < horizon) {
    PassLimit(busy_.covered());
  }
}

void DeviceTimeline::Sweep(size_t index) {
  const Work& work = held_[index];
  const Time covered = busy_.covered();
  const bool begins_round = cycle_ && BeginsRound(index);
  const auto at_limit = [&] { return !limits_.empty() && limits_.front().time <= work.launched; };

  const bool untimed = host_.TakeUntimedBefore(work);
  if (!first_start_) {
    first_start_ = work.start;
    if (at_limit() && !untimed) ExplainLeadIn(work);
  } else if (work.start > covered && untimed) {
    gap_.push_back({covered, work.start, buckets_.Find({.charge = Charge::kUntimed})});
  } else if (work.start > covered) {
    host_.Explain({covered, last_stream_, begins_round || at_limit()}, work, gap_);
  }
  if (!blind_spots_.empty() || blind_until_ > covered) [[unlikely]] {
    CarveBlindSpots(work.start);
  }

  const Time device_done = std::min(covered, work.start);
  while (at_limit()) PassLimit(device_done);
  if (begins_round) BeginRound(work, device_done, untimed);
  CountGapUntil(work.start);

  BucketSums& sums = log_.open();
  const Bucket& bucket = *work.bucket;
  sums.Count(&bucket, work.start, work.end - work.start);
  busy_.Add(work.start, work.end, bucket.work_class, sums.times());
  if (work.end > covered) last_stream_ = work.stream;
  last_launched_ = std::max(last_launched_, work.launched);
  ++step_.ops;
  if (bucket.work_class == WorkClass::kComm) collectives_.Add(work);
  if (bucket.pageable || work.unused_share > 0) CountWaste(index, covered);
}

// Out of the gap at hand, which ends at `until`.
void DeviceTimeline::CarveBlindSpots(Time until) {
  const auto reach = [&](Time time) {
    for (; !blind_spots_.empty() && blind_spots_.top().first <= time; blind_spots_.pop()) {
      blind_until_ = std::max(blind_until_, blind_spots_.top().second);
    }
  };
  if (lead_in_.empty() || busy_.covered() != Time::min()) {
    for (const Blame& part : std::exchange(gap_, {})) {
      for (Time at = part.start; at < part.end; at = gap_.back().end) {
        reach(at);
        const bool blind = blind_until_ > at;
        const Time next = blind_spots_.empty() ? Time::max() : blind_spots_.top().first;
        gap_.push_back({at, std::min(blind ? blind_until_ : next, part.end),
                        blind ? buckets_.Find(Charge::kUntimed) : part.bucket});
      }
    }
  }
  reach(until);
}

bool DeviceTimeline::BeginsRound(size_t index) {
  if (cycle_begins_in_ > 0) {
    --cycle_begins_in_;
    return false;
  }
  return cycle_ && (!stepping_ || cycle_->BeginsAt(held_, index, busy_.covered()));
}

void DeviceTimeline::BeginRound(const Work& work, Time device_done, bool after_untimed) {
  if (stepping_) CloseStep(device_done, work.launched);
  // Nothing says when a round began if the one before it was not seen.
  if (!stepping_ || after_untimed) {
    CountGapUntil(work.start);
    step_ = {.start = work.start, .host_start = work.launched};
  }
  if (!std::exchange(stepping_, true)) {
    log_.Restart();
    first_step_start_ = step_.start;
  }
}

// Only for the time in which nothing else ran.
void DeviceTimeline::CountWaste(size_t index, Time covered) {
  const Work& work = held_[index];
  const Time start = std::max(work.start, covered);
  const Time end = index + 1 < held_.size() ? std::min(work.end, held_[index + 1].start) : work.end;
  if (end <= start) return;
  const bool pageable = work.bucket->pageable;
  log_.open().Count(
      buckets_.Derive(*work.bucket, pageable ? Charge::kPageable : Charge::kSmallGrid), start,
      Scaled(end - start, pageable ? 1 : work.unused_share));
}

void DeviceTimeline::ExplainLeadIn(const Work& first) {
  if (!options_.whole_from) return;
  const auto next = std::ranges::upper_bound(limits_, first.launched, {}, &StepLimit::time);
  const Time start = std::max(std::prev(next)->time, *options_.whole_from);
  if (start < first.start) host_.Explain({start, first.stream, true}, first, gap_);
  lead_in_ = gap_;
}

void DeviceTimeline::CountGapUntil(Time time) {
  for (Blame& part : gap_) {
    const Time end = std::min(part.end, time);
    if (end <= part.start) continue;
    log_.open().Count(part.bucket, part.start, end - part.start);
    part.start = end;
  }
  if (!gap_.empty() && gap_.back().end <= time) gap_.clear();
}

void DeviceTimeline::PassLimit(Time device_done) {
  const Time host_time = limits_.front().time;
  limits_.pop_front();
  const Time time = std::max({host_time, device_done, options_.whole_from.value_or(host_time)});
  CountGapUntil(time);
  if (std::exchange(stepping_, true)) {
    CloseStep(time, host_time);
  } else {
    log_.Restart();
    step_ = {.start = time, .host_start = host_time};
  }
}

void DeviceTimeline::CloseStep(Time end, Time host_end, bool steady) {
  step_.end = std::max(end, step_.start);
  step_.host_end = std::max(host_end, step_.host_start);
  step_.steady = steady;
  log_.Close(step_);
  previous_ops_ = step_.ops;
  step_ = {.start = step_.end, .host_start = step_.host_end};
}

// Nothing says where the last mark's step or the last round ends, so it may hold the wind-down.
void DeviceTimeline::FinishSteps() {
  while (!limits_.empty()) PassLimit(busy_.covered());
  if (!stepping_ || step_.ops == 0 || source_ == StepSource::kZone) return;
  if (cycle_ && step_.ops < cycle_->length - (cycle_->length / 20)) return;
  CloseStep(busy_.covered(), last_launched_ + Duration(1),
            log_.count() == 0 || step_.ops == previous_ops_);
}

DeviceSummary DeviceTimeline::Finish() {
  folds_until_search_ = 0;
  Fold(Time::max(), 0);
  FinishSteps();
  auto [steps, whole, steady] = log_.Finish();
  if (steps.count > 0) {
    steps.source = source_;
    steps.name = step_name_;
  }
  for (const Blame& part : lead_in_) {
    std::ranges::find(whole.entries, part.bucket, &Entry::bucket)->total -= part.end - part.start;
  }
  const Entry kernels = whole.Sum(Charge::kKernel);
  return {.kernels = kernels.count,
          .kernel_time = kernels.total,
          .start = first_start_.value_or(Time()),
          .span = first_start_ ? busy_.covered() - *first_start_ : Duration(),
          .times = whole.times,
          .idle = whole.Idle(),
          .untimed = whole.Sum(Charge::kUntimed).total,
          .exact = exact_,
          .exact_causes = host_.exact() || !first_start_,
          .steps = std::move(steps),
          .whole = std::move(whole),
          .steady = std::move(steady),
          .collectives = std::move(collectives_)};
}

}  // namespace gpurec::analysis
