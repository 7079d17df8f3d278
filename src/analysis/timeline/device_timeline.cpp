#include "analysis/timeline/device_timeline.h"

#include <algorithm>
#include <utility>

#include "analysis/hardware/waste.h"

namespace gpurec::analysis {
namespace {

using LimitKind = StepLimit::Kind;

constexpr size_t kSmallestFold = 4096;
constexpr Duration kHeldForALoop = std::chrono::seconds(2);

// More blocks would not make a shorter kernel any faster.
constexpr Duration kShortestSmallGrid = std::chrono::microseconds(20);

// Of the multiprocessors, if its grid leaves most of them unused.
double UnusedShare(const Work& work, const model::Device* device) {
  if (work.length() < kShortestSmallGrid || device == nullptr || work.size == 0 ||
      work.bucket->charge != Charge::kKernel || work.bucket->work_class != WorkClass::kCompute) {
    return 0;
  }
  const auto multiprocessors = static_cast<float>(device->multiprocessors);
  return 2 * work.size < multiprocessors ? 1 - (work.size / multiprocessors) : 0;
}

}  // namespace

DeviceTimeline::DeviceTimeline(Buckets& buckets, TimelineOptions options)
    : buckets_(buckets),
      options_(std::move(options)),
      host_(buckets),
      log_(options_.max_steps, options_.first_step) {
  if (options_.changes) {
    dependencies_ =
        std::make_unique<Dependencies>(host_, buckets_, *options_.changes, options_.device);
  }
}

void DeviceTimeline::AddUntimed(Time launched, const Bucket* bucket, model::Id call) {
  host_.AddUntimed(launched);
  if (bucket == nullptr || !FindsSteps()) return;
  if (finder_.untimed() >= max_held_) Fold(launched, 0);
  finder_.AddUntimed(launched, bucket, call);
}

void DeviceTimeline::Add(const StepLimit& limit) {
  if (limit.kind != LimitKind::kHole) {
    if (limit.source < source_) return;
    if (limit.source > source_ ||
        (limit.source == StepSource::kSequence && limit.kind == LimitKind::kOpens)) {
      source_ = limit.source;
      step_name_ = limit.name;
      std::erase_if(limits_, [](const StepLimit& each) { return each.kind != LimitKind::kHole; });
      stepper_.reset();
    }
  }
  limits_in_order_ &= limits_.empty() || limits_.back().time <= limit.time;
  limits_.push_back(limit);
}

void DeviceTimeline::InheritSteps(const DeviceTimeline& other) {
  if (other.stepper_) {
    Add({other.step_.host_start, other.step_name_, other.source_, LimitKind::kOpens,
         *other.stepper_});
  }
  for (const StepLimit& limit : other.limits_) Add(limit);
}

void DeviceTimeline::Settle(Time time, size_t keep) {
  keep = std::min(keep, max_held_ / 2);
  const size_t host_rows = host_.size() + limits_.size();
  if (held_.size() + host_rows < std::max(next_fold_, keep + kSmallestFold)) return;
  // Sweeping looks ahead, but a few operations must not keep the host's rows for ever.
  Fold(time, host_rows > max_held_ / 2 ? 0 : std::max<size_t>(keep, 1));
}

void DeviceTimeline::SettleNow(Time time) {
  if (time == Time::max()) {
    Fold(time, 0);
    FinishSteps();
    return;
  }
  // A loop is seen better in more work, and a step that has been let go of cannot be found.
  if (FindsSteps() && !finder_.cycle() && !held_.empty() &&
      time < held_.front().start + kHeldForALoop) {
    return;
  }
  Fold(time, 0);
  while (held_.empty() && !limits_.empty() && limits_.front().time < time)
    PassLimit(busy_.covered(), nullptr);
}

DeviceSummary DeviceTimeline::SoFar() const {
  DeviceSummary row{.start = first_start_.value_or(Time()),
                    .span = first_start_ ? busy_.covered() - *first_start_ : Duration(),
                    .whole = log_.SoFar()};
  TakeOffLeadIn(row.whole);
  return row;
}

void DeviceTimeline::TakeOffLeadIn(TimeSpent& whole) const {
  for (const Blame& part : lead_in_) {
    std::ranges::find(whole.entries, part.bucket, &Entry::bucket)->total -= part.end - part.start;
  }
}

void DeviceTimeline::HoldAtMost(size_t count) {
  max_held_ = count;
  next_fold_ = 0;
  if (held_.size() >= count) Fold(Time::max(), count / 2);
  held_.shrink_to_fit();
}

void DeviceTimeline::Search(Time before, bool last) {
  // Past what is settled, samples have come without the work between them.
  const auto end =
      reckoned_ ? std::ranges::lower_bound(held_, before, {}, &Work::start) : held_.end();

  const std::span<const Work> work(held_.begin(), end);
  if (const auto first = IsLive() ? finder_.Review(work, last) : finder_.Search(work, last))
    Add(*first);
  if (finder_.cycle()) source_ = StepSource::kSequence;
}

void DeviceTimeline::Fold(Time before, size_t keep) {
  if (!std::exchange(in_order_, true)) {
    std::ranges::sort(
        held_, {}, [](const Work& work) { return std::tie(work.start, work.end, work.launched); });
  }
  host_.Sort();
  const auto foldable = held_.end() - static_cast<ptrdiff_t>(std::min(keep, held_.size()));
  const auto end = std::ranges::lower_bound(held_.begin(), foldable, before, {}, &Work::start);
  const auto count = static_cast<size_t>(end - held_.begin());

  Time first_launch = Time::max();
  first_launches_.resize(count);
  Time next_launch = before;
  for (size_t index = held_.size(); index-- > 0;) {
    first_launch = std::min(first_launch, held_[index].launched);
    if (index < count) first_launches_[index] = first_launch;
    if (index == count) next_launch = std::min(before, first_launch);
  }
  if (FindsSteps()) {
    const bool last = before == Time::max() && keep == 0;
    const bool is_enough = held_.size() + finder_.untimed() >= StepFinder::kWindow / 2 || keep == 0;
    if (IsLive() || (is_enough && finder_.NeedsCycle())) Search(before, last);
    const size_t known = limits_.size();
    finder_.Follow({held_.begin(), end}, next_launch, limits_);
    limits_in_order_ &=
        known == 0 || known == limits_.size() || limits_[known - 1].time <= limits_[known].time;
  }
  if (!std::exchange(limits_in_order_, true))
    std::ranges::stable_sort(limits_, {}, &StepLimit::time);

  for (size_t index = 0; index < count; ++index) Sweep(index, first_launches_[index]);
  if (count > 0) folded_until_ = std::max(folded_until_, held_[count - 1].start);
  held_.erase(held_.begin(), end);

  if (host_.size() > HostLog::kRowsNeverTrimmed || limits_.size() > kSmallestFold)
    TrimHost(next_launch);
  const size_t rows = held_.size() + host_.size() + limits_.size();
  next_fold_ = rows + std::max(rows / 2, kSmallestFold);  // So that the work stays linear overall.
  if (FindsSteps() && finder_.NeedsCycle()) next_fold_ = std::max(next_fold_, StepFinder::kWindow);
}

// No work is still to come that was launched before `horizon`.
void DeviceTimeline::TrimHost(Time horizon) {
  constexpr size_t kMostBetweenLaunches = size_t{1} << 16;
  while (limits_.size() > kSmallestFold && limits_.front().time < horizon) {
    PassLimit(busy_.covered(), nullptr);
  }
  Replay();
  if (first_start_) host_.Trim(std::min(horizon, last_launched_));
  if (!first_start_ || host_.size() > kMostBetweenLaunches) host_.Trim(horizon);
}

// A step ends only once all the work that was launched in it has come, which `first_launch` tells.
void DeviceTimeline::Sweep(size_t index, Time first_launch) {
  Work& work = held_[index];
  if (work.wasted == 0) work.Set(WasteAfter(last_work_, work));
  const Bucket& bucket = *work.bucket;
  const Time covered = busy_.covered();
  CutGap(index, first_launch);
  Duration recorder{};
  for (const Blame& part : gap_) {
    const Charge charge = part.bucket->charge;
    if (charge == Charge::kRecorder && bucket.in_graph) recorder += part.end - part.start;
    if (options_.on_idle && first_start_ && IsIdle(charge)) options_.on_idle(part, work);
  }
  if (!first_start_) first_start_ = work.start;
  while (!limits_.empty() && limits_.front().time <= first_launch) {
    PassLimit(std::min(covered, work.start), &work);
  }
  CountGapUntil(work.start);

  BucketSums& sums = log_.open();
  const uint64_t ops = work.resumes ? 0 : 1;
  sums.Count({&bucket, ops, work.length(), work.length(), work.start});
  busy_.Add(work.start, work.end, bucket.work_class, sums.times());
  if (work.end > covered) last_work_ = work;
  last_launched_ = std::max(last_launched_, work.launched);
  step_.ops += ops;
  if (bucket.charge == Charge::kKernel) step_.blocks += work.size;
  if (bucket.work_class == WorkClass::kComm && !work.has_collectives) collectives_.Add(work);
  if (bucket.direction != Direction::kNone) host_.ChargeWaitsFor(work);
  CountWaste(index, covered);
  if (dependencies_) {
    if (dependencies_->graph.pending() >= kLongestStretch) Replay();
    dependencies_->graph.Add(work, recorder);
  }
}

void DeviceTimeline::CutGap(size_t index, Time first_launch) {
  const Work& work = held_[index];
  const std::span<const Time> untimed = host_.TakeUntimedBefore(work.launched);
  gap_is_untimed_ |= !untimed.empty();
  Gap gap{busy_.covered(), last_launched_, last_work_.stream};
  // After a hole, and before all work, nothing is known until a step opens.
  bool is_known = first_start_.has_value();
  std::optional<Time> opened;
  for (const StepLimit& limit : limits_) {
    if (limit.time > first_launch) break;
    gap.between_steps |= limit.kind != LimitKind::kHole && limit.time > last_launched_;
    is_known &= limit.kind != LimitKind::kHole;
    if (limit.kind == LimitKind::kOpens || (!first_start_ && limit.kind == LimitKind::kCloses)) {
      opened = std::max(limit.time, limit.earliest);
    }
  }
  if (!is_known) {
    if (!first_start_ && !options_.whole_from) opened.reset();
    if (opened) opened = std::max(*opened, options_.whole_from.value_or(*opened));
    const Time resumed = std::min(opened.value_or(work.start), work.start);
    if (first_start_ && resumed > gap.start) {
      gap_.push_back({gap.start, resumed, buckets_.Find(Charge::kUntimed)});
    }
    if (resumed > gap.start) gap.start = gap.last_launch = resumed;
  }
  if (work.start > gap.start && untimed.empty()) {
    cutter_.Cut(gap, std::span(held_).subspan(index), gap_);
    CountEarlyWait(gap, work);
  } else if (work.start > gap.start && first_start_) {
    cutter_.CutUntimed(gap, work, untimed, gap_);
  }
  if (!first_start_) {
    lead_in_ = gap_;
  } else if (cutter_.HasBlindSpotsAfter(gap.start)) [[unlikely]] {
    cutter_.CarveBlindSpots(work.start, gap_);
  }
}

// It has none of the gap, but it took the host's lead away all the same.
void DeviceTimeline::CountEarlyWait(const Gap& gap, const Work& next) {
  if (!first_start_ || next.launched <= gap.start) return;
  if (const HostSpan* wait = host_.WaitThatEndedEarly({gap.last_launch, &next}, gap.start))
    log_.open().Count(wait->bucket, gap.start, {});
}

inline void DeviceTimeline::CountWaste(size_t index, Time covered) {
  const Work& work = held_[index];
  const Bucket& bucket = *work.bucket;
  if (work.wasted > 0 && work.is_zone()) {
    CountHeldOpen(index, covered);
  } else if (work.wasted > 0) {
    log_.open().Count(buckets_.Derive(bucket, work.wasted_on), work.start,
                      Scaled(work.length(), work.wasted));
  }
  const bool is_copy = bucket.work_class == WorkClass::kCopy && !work.reads_back();
  const double share = is_copy ? 1 : UnusedShare(work, options_.device);
  if (share == 0) return;
  // Only for the time in which nothing else ran.
  const Time start = std::max(work.start, covered);
  const Time end = index + 1 < held_.size() ? std::min(work.end, held_[index + 1].start) : work.end;
  if (end <= start) return;
  const Charge copying = bucket.pageable ? Charge::kPageable : Charge::kExposedCopy;
  log_.open().Count(buckets_.Derive(bucket, is_copy ? copying : Charge::kSmallGrid), start,
                    Scaled(end - start, share));
}

// The host also takes a zone's time if it blocks on that zone's work, as with a copy. So unless it
// began a zone of its own there, only a stall counts.
void DeviceTimeline::CountHeldOpen(size_t index, Time covered) {
  const Work& work = held_[index];
  const Time start = std::max(work.start, covered);
  Time end = work.start + Scaled(work.length(), work.wasted);
  if (index + 1 < held_.size()) end = std::min(end, held_[index + 1].start);
  if (end - start < kShortestHold) return;
  const Blame most = std::ranges::max(host_.ZonesOfThread(start, end, work), {},
                                      [](const Blame& part) { return part.end - part.start; });
  const HostSpan* zone = 2 * (most.end - most.start) >= end - start ? most.span : nullptr;
  if (end - start < kShortestStall && (zone == nullptr || zone->start < work.launched)) return;
  BucketKey key = *work.bucket;
  key.charge = Charge::kHeldOpen;
  if (zone != nullptr && zone->place != nullptr) key.during = zone->place->zones;
  log_.open().Count(buckets_.Find(key), start, end - start);
}

// The time before a launch and in it count as one wait, and so do samples in a row with one cause.
void DeviceTimeline::CountGapUntil(Time time) {
  bool launching = false;
  Entry wait;
  for (Blame& part : gap_) {
    const Time end = std::min(part.end, time);
    if (end <= part.start) continue;
    const Charge charge = part.bucket->charge;
    const Duration length = end - part.start;
    const bool goes_on =
        IsBetweenCalls(charge) && wait.bucket != nullptr && wait.bucket->charge == charge;
    const bool is_counted =
        goes_on || (charge == Charge::kLaunching && std::exchange(launching, true));
    const bool is_one_stall = goes_on && wait.bucket->during == part.bucket->during;
    wait = {.bucket = part.bucket,
            .count = is_counted ? 0U : 1U,
            .total = length,
            .longest = is_one_stall ? wait.longest + length : length,
            .longest_start = is_one_stall ? wait.longest_start : part.start};
    log_.open().Count(wait);
    part.start = end;
  }
  if (!gap_.empty() && gap_.back().end <= time) gap_.clear();
}

void DeviceTimeline::Replay(std::optional<DependencyGraph::Limit> limit) {
  if (!dependencies_) return;
  auto& [graph, replayer, begins_step] = *dependencies_;
  if (!limit && graph.pending() == 0) return;
  graph.Build(limit);
  replayer.Replay(graph, std::exchange(begins_step, limit.has_value()), log_.open().replayed());
  CountCriticalPath(graph, buckets_, log_.open(), options_.on_critical);
}

// `next` is null if no more work is known.
void DeviceTimeline::PassLimit(Time device_done, const Work* next) {
  const StepLimit limit = limits_.front();
  limits_.pop_front();
  if (limit.kind == LimitKind::kHole) {
    interrupted_ = true;
    return;
  }
  const bool opens = limit.kind == LimitKind::kOpens || !stepper_;
  if (!opens && limit.process != stepper_) return;
  const Time time =
      std::max({limit.time, limit.earliest, device_done, options_.whole_from.value_or(limit.time)});
  CountGapUntil(time);
  // Past the last work, the host is on its way to the limit itself.
  Work stand_in = last_work_;
  stand_in.launched = stand_in.start = limit.time;
  stand_in.call = 0;
  const bool goes_on = next != nullptr && next->process == last_work_.process && next->call != 0;
  if (!goes_on) next = last_work_.bucket != nullptr ? &stand_in : nullptr;
  Replay({{limit.time, next}});
  if (!opens) {
    // With no times and no wait, only the host is known to have been through a step that we found.
    const bool is_known = !gap_is_untimed_ || source_ != StepSource::kSequence || reckoned_ ||
                          host_.WaitsBetween(step_.host_start, limit.time + HostLog::kSlowCall);
    CloseStep(time, limit.time, !interrupted_ && is_known);
    gap_is_untimed_ = !gap_.empty() && gap_.back().bucket->charge == Charge::kUntimed;
    return;
  }
  std::exchange(stepper_, limit.process) ? log_.Abandon() : log_.Restart();
  if (dependencies_)
    dependencies_->graph.Resume(limit.time, options_.whole_from.value_or(Time::min()));
  step_ = {.start = time, .host_start = limit.time};
  interrupted_ = false;
}

void DeviceTimeline::CloseStep(Time end, Time host_end, bool steady) {
  step_.end = std::max(end, step_.start);
  step_.host_end = std::max(host_end, step_.host_start);
  step_.steady = steady;
  step_.interrupted = interrupted_;
  if (IsLive()) {
    log_.Close(step_, [this](const Step& step, const TimeSpent& spent) {
      options_.on_step(step, source_, spent);
    });
  } else {
    log_.Close(step_);
  }
  previous_ops_ = step_.ops;
  step_ = {.start = step_.end, .host_start = step_.host_end};
  interrupted_ = false;
}

// Nothing says where the last mark's step ends, so it may hold the wind-down.
void DeviceTimeline::FinishSteps() {
  while (!limits_.empty()) PassLimit(busy_.covered(), nullptr);
  Replay();
  if (!stepper_ || step_.ops == 0 || source_ != StepSource::kMark) return;
  CloseStep(busy_.covered(), last_launched_ + Duration(1),
            !interrupted_ && (log_.count() == 0 || step_.ops == previous_ops_));
}

DeviceSummary DeviceTimeline::Finish() {
  Fold(Time::max(), 0);
  FinishSteps();
  auto [steps, whole, steady, warm_up] = log_.Finish();
  if (steps.count > 0) {
    steps.source = source_;
    steps.name = step_name_;
    if (const std::optional<Cycle>& cycle = finder_.cycle(); cycle && FindsSteps()) {
      steps.last_launch = cycle->last;
      steps.micro_batches = cycle->micro_batches;
    }
  }
  TakeOffLeadIn(whole);
  BucketSums lead_in;
  for (const Blame& part : lead_in_) lead_in.Count(part.bucket, part.start, part.end - part.start);
  const Entry kernels = whole.Sum(Charge::kKernel);
  return {.kernels = kernels.count,
          .kernel_time = kernels.total,
          .zones = whole.Sum(Charge::kZone).count,
          .start = first_start_.value_or(Time()),
          .span = first_start_ ? busy_.covered() - *first_start_ : Duration(),
          .times = whole.times,
          .idle = whole.Idle(),
          .untimed = whole.Sum(Charge::kUntimed).total,
          .exact = exact_,
          .exact_causes = host_.exact() || !first_start_,
          .steps = std::move(steps),
          .whole = std::move(whole),
          .lead_in = lead_in.spent(),
          .steady = std::move(steady),
          .warm_up = std::move(warm_up),
          .communication = collectives_.Finish()};
}

}  // namespace gpurec::analysis
