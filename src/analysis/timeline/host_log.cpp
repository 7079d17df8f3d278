#include "analysis/timeline/host_log.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestStepGap = 200us;

// A framework's blocking copy is a copy and then a wait, at most this far apart.
constexpr Duration kCopyToWait = 50us;

constexpr size_t kMaxRows = size_t{1} << 20;
constexpr size_t kMaxSearched = 4096;

// A launch's time may have been moved back to its work's start, past so many other calls.
constexpr size_t kNearestCalls = 4;

void DropEndedBy(std::deque<HostSpan>& spans, Time time, size_t keep = 0) {
  // The size of a deque is slow to work out, so that comes last.
  while (!spans.empty() && spans.front().end <= time && spans.size() > keep) spans.pop_front();
}

template <class Rows, class Projection = std::identity>
void SortIfNeeded(Rows& rows, Projection projection = {}) {
  if (!std::ranges::is_sorted(rows, {}, projection)) std::ranges::sort(rows, {}, projection);
}

// Zones whose lengths are within a factor of two are of one class.
Duration ClassOf(const HostSpan& zone) {
  if (zone.loads_data) return {};
  return Duration(std::bit_floor(
      static_cast<uint64_t>(std::min<Duration>(zone.end - zone.start, 1000h).count())));
}

// An inferred call stands where it is known to have been: at its end.
Time KnownAt(const HostSpan& call) { return call.inferred ? call.end : call.start; }

// HSA's copies never block. HIP makes one that does of a copy and some waits, all beneath one line.
bool IsHsaWaitingFor(const HostSpan& call, const Work& copy) {
  const auto line = [](const Bucket& bucket) {
    return bucket.stack != nullptr ? bucket.stack->own : nullptr;
  };
  const Bucket& wait = *call.bucket;
  return wait.charge == Charge::kSync && call.process == copy.process && line(wait) != nullptr &&
         line(wait) == line(*copy.bucket) && wait.name != nullptr &&
         wait.name->text.starts_with("hsa_");
}

// In these two, `zone` is null outside any.
BucketKey During(const HostSpan* zone, BucketKey key) {
  const Bucket* place = zone != nullptr ? zone->place : nullptr;
  if (place != nullptr && place->stack != nullptr) key.during = place->zones;
  return key;
}

BucketKey MovedTo(const HostSpan* zone, BucketKey key) {
  key = During(zone, key);
  const Bucket* place = zone != nullptr ? zone->place : nullptr;
  if (key.charge != Charge::kLoading) key.name = zone != nullptr ? zone->name : nullptr;
  key.zones = place != nullptr ? place->zones : nullptr;
  if (place != nullptr && key.during != nullptr && key.sampled == event::HostState::kUnknown) {
    key.stack = place->stack;
  }
  return key;
}

}  // namespace

void HostLog::Add(const HostSpan& span) {
  if (span.bucket != nullptr && span.bucket->charge != Charge::kScratch) {
    if (calls_.size() == kMaxRows) {
      calls_.erase(calls_.begin(), calls_.begin() + (kMaxRows / 4));
      exact_ = false;
    }
    calls_.push_back(span);
    return;
  }
  const bool is_zone = span.bucket == nullptr;
  std::deque<HostSpan>& spans = is_zone ? zones_[ClassOf(span)] : scratch_;
  spans.push_back(span);
  has_placed_zones_ |= span.place != nullptr && span.place->stack != nullptr;
  if ((is_zone ? zone_count_ : scratch_.size()) >= kMaxRows) {
    spans.pop_front();
    exact_ = false;
  } else if (is_zone) {
    ++zone_count_;
  }
}

void HostLog::AddUntimed(Time time) {
  // A report that comes too late must not be laid to a later gap.
  if (time < asked_until_) return;
  if (untimed_.size() < kMaxRows) {
    untimed_.push_back(time);
  } else {
    exact_ = false;
  }
}

void HostLog::Merge(const HostLog& other, uint32_t process) {
  const auto add = [&](const auto& spans) {
    for (const HostSpan& span : spans) {
      if (span.process == process) Add(span);
    }
  };
  add(other.calls_);
  add(other.scratch_);
  for (const auto& [least, zones] : other.zones_) add(zones);
  samples_.Merge(other.samples_, process);
  for (const Time time : other.untimed_) AddUntimed(time);
}

void HostLog::Sort() {
  SortIfNeeded(calls_, KnownAt);
  SortIfNeeded(scratch_, &HostSpan::end);
  for (auto& [least, zones] : zones_) SortIfNeeded(zones, &HostSpan::end);
  SortIfNeeded(untimed_);
  samples_.Sort();
}

std::span<const Time> HostLog::TakeUntimed(Time until) {
  const auto end = std::ranges::upper_bound(untimed_, until);
  taken_.assign(untimed_.begin(), end);
  untimed_.erase(untimed_.begin(), end);
  asked_until_ = until;
  return taken_;
}

void HostLog::Trim(Time time) {
  if (calls_.size() > kRowsNeverTrimmed) {
    const auto kept = std::find_if(calls_.begin(), calls_.end() - kRowsNeverTrimmed,
                                   [&](const HostSpan& call) { return call.end > time; });
    calls_.erase(calls_.begin(), kept);
  }
  DropEndedBy(scratch_, time, kRowsNeverTrimmed);
  samples_.Trim(time, kRowsNeverTrimmed);
  zone_count_ = 0;
  for (auto& [least, zones] : zones_) {
    DropEndedBy(zones, time, kRowsNeverTrimmed / zones_.size());
    zone_count_ += zones.size();
  }
  // These all bear on the same gap, so one stands for them.
  while (untimed_.size() > kRowsNeverTrimmed && untimed_[1] <= time) untimed_.pop_front();
}

// Most questions are about the same place as the last.
inline size_t HostLog::FirstFrom(Time time) {
  const bool same = cursor_ <= calls_.size() &&
                    (cursor_ == calls_.size() || KnownAt(calls_[cursor_]) >= time) &&
                    (cursor_ == 0 || KnownAt(calls_[cursor_ - 1]) < time);
  if (!same) {
    cursor_ =
        static_cast<size_t>(std::ranges::lower_bound(calls_, time, {}, KnownAt) - calls_.begin());
  }
  return cursor_;
}

HostSpan* HostLog::FindLaunch(const Work& work) {
  if (work.call == 0) return nullptr;
  const size_t first = FirstFrom(work.launched);
  for (size_t at = first; at < std::min(first + kNearestCalls, calls_.size()); ++at) {
    if (calls_[at].call == work.call) return &calls_[at];
    if (calls_[at].start > work.launched && work.launched < work.start) break;
  }
  return nullptr;
}

void HostLog::ChargeWaitsFor(const Work& copy) {
  HostSpan* call = FindLaunch(copy);
  if (copy.reads_back()) {
    if (call != nullptr) call->bucket = buckets_->Derive(*call->bucket, Charge::kSync);
    return;
  }
  const size_t next = FirstFrom(call != nullptr ? call->end : copy.launched);
  size_t at = next;
  for (; at < calls_.size() && IsHsaWaitingFor(calls_[at], copy); ++at)
    calls_[at].bucket = buckets_->Derive(*calls_[at].bucket, Charge::kCopyCall);
  if (at > next || next == calls_.size() || (call == nullptr && !copy.bucket->pageable)) return;
  HostSpan& wait = calls_[next];
  if (wait.bucket->charge == Charge::kSync && wait.process == copy.process &&
      wait.bucket->stack == copy.bucket->stack && wait.bucket->zones == copy.bucket->zones &&
      wait.start - (call != nullptr ? call->end : copy.launched) <= kCopyToWait) {
    wait.bucket = buckets_->Derive(*wait.bucket, Charge::kCopyCall);
  }
}

bool HostLog::WaitsBetween(Time from, Time to) {
  for (size_t at = FirstFrom(from); at < calls_.size() && KnownAt(calls_[at]) < to; ++at) {
    if (calls_[at].bucket->charge == Charge::kSync) return true;
  }
  return false;
}

const HostSpan* HostLog::WaitThatEndedEarly(const Lull& lull, Time time) {
  const HostSpan* wait = nullptr;
  for (size_t at = FirstFrom(lull.start); at < calls_.size() && KnownAt(calls_[at]) < time; ++at) {
    const HostSpan& call = calls_[at];
    if (call.bucket->charge == Charge::kSync && call.process == lull.next->process) wait = &call;
  }
  return wait != nullptr && wait->end <= time && time <= wait->end + kClockSlack ? wait : nullptr;
}

const std::deque<HostSpan>& HostLog::ScratchAfter(Time time) {
  DropEndedBy(scratch_, time);
  return scratch_;
}

// How far a lull has been cut, and the part of it that is wanted.
struct HostLog::Cutting {
  const Lull& lull;
  Time from;
  Time to;
  std::vector<Blame>& parts;
  Time at = lull.start;

  // Goes on to `until`. Null if none of that time is wanted.
  Blame* Advance(Time until) {
    const Time start = std::max(std::exchange(at, std::max(at, until)), from);
    if (std::min(until, to) <= start) return nullptr;
    Blame& part = parts.emplace_back();
    part.start = start;
    part.end = std::min(until, to);
    return &part;
  }
};

inline void HostLog::AddBetween(Cutting& cutting, Time end, const HostSpan* before) {
  const auto add = [&](Time until, const model::Name* loader) {
    const Duration length = until - cutting.at;
    if (length >= kLongestLaunch && !samples_.empty()) [[unlikely]] {
      AddSampled(cutting, until, before, loader);
    }
    if (Blame* part = cutting.Advance(until))
      part->bucket = Between(cutting.lull, *part, length, before, loader);
  };
  if (end - cutting.at >= kShortestZone && end > cutting.from && cutting.at < cutting.to)
      [[unlikely]] {
    if (const HostSpan* loader = LoaderDuring(cutting.at, end, cutting.lull.next->process)) {
      add(loader->start, nullptr);
      add(std::min(loader->end, end), loader->name);
    }
  }
  add(end, nullptr);
}

// Goes on as far as samples tell of the time up to `end`.
void HostLog::AddSampled(Cutting& cutting, Time end, const HostSpan* before,
                         const model::Name* loader) {
  const Blame whole{cutting.at, end};
  if (end <= cutting.from || cutting.at >= cutting.to) return;
  const Bucket* plain = Between(cutting.lull, whole, end - whole.start, before, loader);
  for (const SampledSpan& sample : samples_.Between(whole.start, end, *cutting.lull.next)) {
    if (Blame* part = cutting.Advance(sample.start)) part->bucket = plain;
    Blame* part = cutting.Advance(sample.end);
    if (part == nullptr) continue;
    BucketKey key = *sample.bucket;
    const bool is_held_up = key.charge == Charge::kGil || key.charge == Charge::kCollecting;
    if (key.charge == Charge::kHostGap || (loader != nullptr && !is_held_up)) {
      key.charge = plain->charge;
      key.name = plain->name;
    }
    // With no stack of its own, or the very one of the next call, it is at that call.
    if ((key.stack == nullptr && key.charge != Charge::kGil) || key.stack == plain->stack) {
      const event::HostState state = key.sampled;
      key = BucketKey::For(key.charge, key.name, plain->origin());
      key.sampled = key.charge != plain->charge ? state : event::HostState::kUnknown;
      key.in_graph = plain->in_graph;
    }
    part->bucket = buckets_->Find(key);
  }
}

// Whether the call that an inferred one stands for is in the trace after all.
bool HostLog::IsRecordedToo(size_t inferred) const {
  if (inferred == 0) return false;
  const HostSpan& before = calls_[inferred - 1];
  return !before.inferred && before.bucket->charge == Charge::kAllocating &&
         calls_[inferred].end - before.end < kSlowCall;
}

// A call that another launch overtook was on another thread, and held up nothing.
void HostLog::Cut(const Lull& lull, Time from, Time to, std::vector<Blame>& parts) {
  const Work& next = *lull.next;
  const size_t first = parts.size();
  Cutting cutting{lull, from, to, parts};
  for (size_t index = FirstFrom(lull.start); index < calls_.size() && cutting.at <= to; ++index) {
    const HostSpan& call = calls_[index];
    if (KnownAt(call) >= next.launched) break;
    if (call.process != next.process || call.end > next.launched) continue;
    if (call.role == CallRole::kRecordEvent || call.role == CallRole::kAwaitEvent) {
      if (from <= call.start && call.start < to)
        parts.push_back({cutting.at, cutting.at, call.bucket, 0, &call});
      continue;
    }
    if (call.end <= cutting.at || (call.inferred && IsRecordedToo(index))) continue;
    AddBetween(cutting, call.start, &call);
    if (Blame* part = cutting.Advance(call.end))
      *part = {part->start, part->end, call.bucket, call.call, &call};
  }
  AddBetween(cutting, next.launched, lull.launch);
  if (has_placed_zones_ || next.is_zone()) [[unlikely]] {
    PlaceInZones(next, first, parts);
  }
}

// Before a zone's work nothing but the thread's zones says where it was, so long parts are cut by
// those. Before a kernel a part has a better origin, and only learns which zone it was mostly in.
void HostLog::PlaceInZones(const Work& next, size_t first, std::vector<Blame>& parts) {
  const auto is_long = [](const Blame& part) { return IsBetweenCalls(part.bucket->charge); };
  const auto rest =
      std::find_if(parts.begin() + static_cast<ptrdiff_t>(first), parts.end(), is_long);
  if (rest == parts.end()) return;
  const std::vector<Blame> wholes(rest, parts.end());
  parts.erase(rest, parts.end());
  for (const Blame& whole : wholes) {
    if (!is_long(whole) || !next.is_zone()) parts.push_back(whole);
    if (!is_long(whole)) continue;
    for (const Blame& cut : ZonesOfThread(whole.start, whole.end, next)) {
      if (next.is_zone()) {
        parts.push_back({cut.start, cut.end, buckets_->Find(MovedTo(cut.span, *whole.bucket))});
      } else if (2 * (cut.end - cut.start) > whole.end - whole.start) {
        parts.back().bucket = buckets_->Find(During(cut.span, *whole.bucket));
      }
    }
  }
}

std::span<const Blame> HostLog::ZonesOfThread(Time start, Time end, const Work& work) {
  std::vector<const HostSpan*> near;
  for (const auto& [least, zones] : zones_) {
    const Duration longest =
        least != Duration() ? 2 * least : std::min<Duration>(end - start, 100ms);
    ForEachNear(zones, start, end, end + longest, [&](const HostSpan& zone, Duration overlap) {
      if (zone.process == work.process && zone.thread == work.thread && overlap > Duration())
        near.push_back(&zone);
    });
  }
  std::ranges::sort(near, [](const HostSpan* one, const HostSpan* other) {
    return std::pair(one->start, other->end) < std::pair(other->start, one->end);
  });
  zones_of_thread_.clear();
  std::vector<const HostSpan*> open;
  Time at = start;
  const auto advance = [&](Time until) {
    while (at < until) {
      while (!open.empty() && open.back()->end <= at) open.pop_back();
      const HostSpan* zone = open.empty() ? nullptr : open.back();
      const Time to = zone != nullptr ? std::min(zone->end, until) : until;
      zones_of_thread_.push_back({.start = std::exchange(at, to), .end = to, .span = zone});
    }
  };
  for (const HostSpan* zone : near) {
    advance(zone->start);
    open.push_back(zone);
  }
  advance(end);
  return zones_of_thread_;
}

// `part` lies in a time of that length between calls. The host was on its way to the call that ends
// it, so that call gives the origin.
const Bucket* HostLog::Between(const Lull& lull, const Blame& part, Duration length,
                               const HostSpan* before, const model::Name* loader) {
  const Bucket& next = *lull.next->bucket;
  const bool is_short =
      loader == nullptr && length < (lull.between_steps ? kShortestStepGap : kLongestLaunch);
  if (is_short && before == nullptr && !next.captured) [[likely]] {
    return buckets_->Derive(next, Charge::kLaunching);
  }
  BucketKey key{.name = loader, .charge = Charge::kLaunching};
  if (const Bucket* place = before != nullptr ? before->bucket : &next; !place->captured) {
    key = BucketKey::For(key.charge, loader, place->origin());
  }
  key.in_graph = next.in_graph;
  if (is_short) return buckets_->Find(key);
  if (loader == nullptr) key.name = ZoneDuring(part.start, part.end, lull.next->process);
  key.charge = lull.between_steps ? Charge::kStepGap : Charge::kHostGap;
  if (loader != nullptr) key.charge = Charge::kLoading;
  return buckets_->Find(key);
}

// Those that end between `start` and `last_end`, with how much they have of the time up to `end`.
template <class Visit>
void HostLog::ForEachNear(const std::deque<HostSpan>& zones, Time start, Time end, Time last_end,
                          Visit visit) {
  size_t searched = 0;
  const auto first = std::ranges::upper_bound(zones, start, {}, &HostSpan::end);
  for (const HostSpan& zone : std::ranges::subrange(first, zones.end())) {
    if (zone.end > last_end) return;
    if (++searched > kMaxSearched) {
      exact_ = false;
      return;
    }
    visit(zone, std::min(zone.end, end) - std::max(zone.start, start));
  }
}

// That which has the most of this time.
const HostSpan* HostLog::LoaderDuring(Time start, Time end, uint32_t process) {
  const auto loaders = zones_.find(Duration());
  if (loaders == zones_.end()) return nullptr;
  const HostSpan* best = nullptr;
  Duration most = kShortestZone;
  const Time last_end = end + std::min<Duration>(end - start, 100ms);
  ForEachNear(loaders->second, start, end, last_end, [&](const HostSpan& zone, Duration overlap) {
    if (zone.process != process || overlap < most) return;
    best = &zone;
    most = overlap;
  });
  return best;
}

// The shortest of those that cover half of this time. One that goes on for much longer says little
// about it.
const model::Name* HostLog::ZoneDuring(Time start, Time end, uint32_t process) {
  const Duration half = (end - start) / 2;
  const Time last_end = end + (16 * std::min<Duration>(half, 1h));
  const HostSpan* best = nullptr;
  for (auto each = zones_.upper_bound(half / 2); each != zones_.end() && best == nullptr; ++each) {
    ForEachNear(each->second, start, end, last_end, [&](const HostSpan& zone, Duration overlap) {
      if (zone.process != process || overlap < half) return;
      if (best == nullptr || zone.end - zone.start < best->end - best->start) best = &zone;
    });
  }
  return best != nullptr ? best->name : nullptr;
}

}  // namespace gpurec::analysis
