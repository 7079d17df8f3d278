#include "analysis/steps/finder.h"

#include <algorithm>

#include "read/model/origins/signs.h"

namespace gpurec::analysis {
namespace {

// For a round of a live run that has far more launches than it should.
constexpr Duration kPatience = std::chrono::seconds(30);

// An autotuner's launches can outnumber those of the loop, and are no part of it.
bool IsATrial(const Bucket* bucket) { return Shows(bucket->stack, model::sign::kCompiles); }

}  // namespace

void StepFinder::AddUntimed(Time launched, const Bucket* bucket, model::Id call) {
  if (IsATrial(bucket) || (!untimed_.empty() && untimed_.back().call == call)) return;
  untimed_.push_back({launched, launched, launched, bucket, call});
}

bool StepFinder::NeedsCycle() const {
  const Duration patience = std::min(round_start_ - first_, live_ ? kPatience : Duration::max());
  return !cycle_ ||
         (previous_ && in_round_ > 8 * cycle_->length && previous_->time - round_start_ > patience);
}

// Of the untimed launches, it takes the first `untimed`.
void StepFinder::Gather(std::span<const Work> work, size_t untimed) {
  launches_.clear();
  const auto join = [](Launch& launch, model::Id call, Time end, uint32_t ops) {
    if (call == 0 || call != launch.call) return false;
    launch.end = std::max(launch.end, end);
    launch.ops += ops;
    return true;
  };
  for (const Work& each : work) {
    if (IsATrial(each.bucket)) continue;
    if (!launches_.empty() && join(launches_.back(), each.call, each.end, 1)) continue;
    launches_.push_back(
        {each.launched, each.start, each.end, each.bucket, each.call, each.reads_back()});
  }
  launches_.insert(launches_.end(), untimed_.begin(),
                   untimed_.begin() + static_cast<ptrdiff_t>(untimed));
  if (std::ranges::is_sorted(launches_, {}, &Launch::time)) return;
  std::ranges::stable_sort(launches_, {}, &Launch::time);
  size_t kept = 0;
  for (const Launch& each : launches_) {
    if (kept == 0 || !join(launches_[kept - 1], each.call, each.end, each.ops))
      launches_[kept++] = each;
  }
  launches_.resize(kept);
}

std::optional<StepLimit> StepFinder::Search(std::span<const Work> work, bool last) {
  if (!last && chances_to_pass_ > 0) {
    --chances_to_pass_;
    return std::nullopt;
  }
  Gather(work, untimed_.size());
  const auto window = std::span(launches_).first(std::min(launches_.size(), 2 * kWindow));
  NoteWaits(window, nullptr);
  const std::optional<Cycle> found = FindCycle(window);
  if (!found) {
    chances_to_pass_ = std::min<size_t>(searches_failed_++, 8);
    return std::nullopt;
  }
  return Adopt(*found, launches_[found->first]);
}

std::optional<StepLimit> StepFinder::Review(std::span<const Work> work, bool last) {
  Gather(work, untimed_.size());
  const bool is_lost = NeedsCycle();
  const uint64_t seen = followed_ + launches_.size();
  if (launches_.empty() || (!is_lost && !last && seen < next_review_)) return std::nullopt;
  next_review_ = seen + std::min<uint64_t>(seen / 2, 4 * kWindow);
  while (is_lost && !recent_.empty() && recent_.front().time < round_start_) recent_.pop_front();
  launches_.resize(std::min(launches_.size(), kWindow));
  NoteWaits(launches_, recent_.empty() ? nullptr : &recent_.back());
  launches_.insert(launches_.begin(), recent_.begin(), recent_.end());
  const std::optional<Cycle> found = FindCycle(launches_);
  if (!found) return std::nullopt;
  // One loop has many anchors, and to change between them would cost a step.
  if (cycle_ && !is_lost && AreAlike(*cycle_, *found)) return std::nullopt;
  const StepLimit first = Adopt(*found, launches_[std::max(found->first, recent_.size())]);
  opens_ = found->first < recent_.size();
  return opens_ ? std::nullopt : std::optional(first);
}

// Whether they cut the launches at hand into about as many rounds.
bool StepFinder::AreAlike(const Cycle& one, const Cycle& other) const {
  if (one.pause || other.pause) return one.pause && other.pause && one.length == other.length;
  const auto hits = [this](const Anchor& anchor) {
    size_t count = 0;
    for (const Launch* previous = nullptr; const Launch& launch : launches_)
      count += anchor.IsAt(launch, std::exchange(previous, &launch)) ? 1 : 0;
    return count;
  };
  const auto rounds = [&](const Cycle& cycle) {
    return std::max(hits(cycle.anchor), cycle.spare ? hits(cycle.spare->first) : 0);
  };
  const auto [fewer, more] = std::minmax({rounds(one), rounds(other)});
  return 10 * more <= 11 * fewer;
}

void StepFinder::NoteWaits(std::span<Launch> launches, const Launch* before) {
  for (Launch& launch : launches) {
    launch.after_wait = before != nullptr && WaitedSince(*before, launch);
    before = &launch;
  }
}

StepLimit StepFinder::Adopt(const Cycle& cycle, const Launch& first) {
  cycle_ = cycle;
  if (!trusts_places_ && cycle.spare) {
    std::tie(cycle_->anchor, cycle_->tail) = *cycle.spare;
    cycle_->spare.reset();
  }
  by_spare_ = false;
  first_ = round_start_ = first.time;
  in_round_ = 0;
  left_.reset();
  return StepLimit{.time = first.time,
                   .source = StepSource::kSequence,
                   .kind = StepLimit::Kind::kOpens,
                   .earliest = first.start};
}

void StepFinder::Follow(std::span<const Work> work, Time until, std::deque<StepLimit>& limits) {
  const auto later = std::ranges::stable_partition(
      untimed_, [&](const Launch& each) { return each.time < until; });
  const size_t taken = untimed_.size() - later.size();
  if (cycle_ || live_) Gather(work, taken);
  untimed_.erase(untimed_.begin(), later.begin());
  if (live_) {
    NoteWaits(launches_, recent_.empty() ? nullptr : &recent_.back());
    followed_ += launches_.size();
    recent_.insert(recent_.end(), launches_.begin(), launches_.end());
    while (recent_.size() > kWindow) recent_.pop_front();
  }
  if (!cycle_) return;
  const Cycle cycle = *cycle_;
  for (const Launch& launch : launches_) Take(launch, cycle, limits);
  const bool is_whole = in_round_ >= cycle.length - (cycle.length / 20);
  const bool may_end = left_ || cycle.pause || cycle.anchor.by == Anchor::By::kWait;
  if (until == Time::max() && is_whole && may_end) EndRound(limits);
  launches_ = {};
}

void StepFinder::Take(const Launch& launch, const Cycle& cycle, std::deque<StepLimit>& limits) {
  const Launch* previous = previous_ ? &*previous_ : nullptr;
  if (previous != nullptr && launch.call != 0 && launch.call == previous->call) return;
  const bool is_break = cycle.pause ? launch.start - *cycle.pause >= covered_
                                    : cycle.anchor.by == Anchor::By::kWait && previous != nullptr &&
                                          WaitedSince(*previous, launch);
  // A place is never reached again if the loop is called from elsewhere, so a live run's rounds end
  // by the spare too. Neither may end a round that the other has just ended.
  const auto is_ripe = [&](size_t tail) { return 2 * (in_round_ + 1 + tail) > cycle.length; };
  const bool is_anchor =
      cycle.anchor.IsAt(launch, previous) && (!by_spare_ || left_ || is_ripe(cycle.tail));
  const bool is_spare = live_ && cycle.spare && !is_anchor && !left_ &&
                        is_ripe(cycle.spare->second) && cycle.spare->first.IsAt(launch, previous);
  // A round that is short of launches ends before the next one's anchor, at the latest.
  if ((is_break && in_round_ > 0) || (is_anchor && left_ && !by_spare_)) EndRound(limits);
  previous_ = launch;
  covered_ = std::max(covered_, launch.end);
  if (launch.time < first_) return;
  ++in_round_;
  if (is_anchor || is_spare) {
    left_ = is_spare ? cycle.spare->second : cycle.tail;
    by_spare_ = is_spare;
  }
  if (left_ && (*left_)-- == 0) EndRound(limits);
}

void StepFinder::EndRound(std::deque<StepLimit>& limits) {
  if (previous_) round_start_ = std::max(round_start_, previous_->time + Duration(1));
  const auto kind =
      std::exchange(opens_, false) ? StepLimit::Kind::kOpens : StepLimit::Kind::kCloses;
  limits.push_back({.time = round_start_, .source = StepSource::kSequence, .kind = kind});
  in_round_ = 0;
  left_.reset();
}

}  // namespace gpurec::analysis
