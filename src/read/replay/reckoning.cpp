#include "read/replay/reckoning.h"

#include <algorithm>
#include <ranges>

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;
using event::Launch;

// The longest that a stamp takes to reach a ring.
constexpr Duration kStampLag = 250ms;

// A stream that gives no fix for so long, or for so many launches, holds up the reading no longer.
constexpr Duration kPatienceForAFix = 3s;
constexpr size_t kMaxWaitingLaunches = size_t{1} << 18;

// CUDA's queues hold about a thousand launches, and a launch blocks when its queue is full.
constexpr size_t kMaxDoubted = 4096;
constexpr size_t kMaxStreams = 4096;

// A wait that takes this long has blocked, and a stamp that runs this late has stood in a queue.
constexpr Duration kBlockedWait = 15us;
constexpr Duration kQueuedStamp = 60us;

// Up to this much more time than a run of work usually takes is laid to the gaps within it.
constexpr Duration kSlackOfARun = 30us;
constexpr Duration kSlackOfAnOp = 3us;
constexpr int64_t kSlackByLength = 8;

// A sample moves its cohort's usual length at least this far towards its own.
constexpr double kLeastStep = 1.0 / 16;

// No copy of that size takes longer.
Duration LongestCopy(uint64_t bytes) {
  return 3us + Duration(static_cast<int64_t>(std::min(bytes, uint64_t{1} << 50) / 2));
}

Duration Times(Duration length, double factor) {
  return Duration(static_cast<int64_t>(static_cast<double>(length.count()) * factor));
}

}  // namespace

GpuOp RowOfLaunch(ProcessContext& context, const format::PendingLaunch& pending, OpState state) {
  const Launch& launch = pending.launch;
  return {.name = context.FindName(launch.name),
          .process = &context.process(),
          .device = context.FindDevice(launch.device).row,
          .launched = context.Shifted(launch.time),
          .call = static_cast<Id>(pending.tag),
          .bytes = launch.bytes,
          .stream = launch.stream,
          .thread = pending.thread,
          .sample = launch.sample,
          .cohort = launch.cohort,
          .kind = launch.kind,
          .state = state,
          .origin = context.Resolve(launch.origin)};
}

// Only the latest few of those that are in order can come after a new one.
void Reckoning::Sort(Stream& stream) {
  std::deque<Entry>& entries = stream.entries;
  const auto fresh =
      entries.begin() + static_cast<ptrdiff_t>(std::exchange(stream.sorted, entries.size()));
  if (fresh == entries.end()) return;
  if (!std::ranges::is_sorted(fresh, entries.end(), {}, &Entry::order)) {
    std::ranges::stable_sort(fresh, entries.end(), {}, &Entry::order);
  }
  const auto movable = entries.begin() + static_cast<ptrdiff_t>(stream.with_rows);
  std::ranges::inplace_merge(
      std::ranges::upper_bound(movable, fresh, fresh->order, {}, &Entry::order), fresh,
      entries.end(), {}, &Entry::order);
}

void Reckoning::AddLaunch(const format::PendingLaunch& launch, Time returned, bool sampled) {
  const Time began = launch.launch.time;
  returned = std::max(returned, began);
  Stream& stream = streams_[{launch.launch.device, launch.launch.stream}];
  const bool awaited = (launch.launch.flags & Launch::kAwaited) != 0;
  stream.entries.push_back({.order = awaited ? began : returned,
                            .returned = returned,
                            .launch = launch,
                            .sampled = sampled});
  if (awaited)
    stream.entries.push_back({.order = began, .returned = returned, .launch = {{.time = began}}});
}

// A stream's launches may yet come, from a thread whose records are later in the chunk.
void Reckoning::AddWait(const event::Call& call, Time returned) {
  const Entry wait{.order = call.time,
                   .returned = std::max(returned, call.time),
                   .launch = {{.time = call.time, .device = call.device, .stream = call.stream}}};
  waits_.push_back(wait);
}

void Reckoning::SpreadWaits() {
  for (auto& [key, stream] : streams_) Sort(stream);
  if (waits_.empty()) return;
  std::ranges::stable_sort(waits_, {}, &Entry::order);
  struct Open {
    event::DeviceId device;
    Stream* stream;
    size_t covered;  // How many of its entries the waits so far cover,
    size_t count;    // of those that it had before them.
  };
  std::map<event::StreamId, Open> open;
  for (auto& [key, stream] : streams_) {
    const auto later =
        std::ranges::upper_bound(stream.entries, waits_.front().order, {}, &Entry::order);
    const auto covered =
        static_cast<size_t>(std::max<ptrdiff_t>(later - stream.entries.begin() - 1, 0));
    open.emplace(key.second, Open{key.first, &stream, covered, stream.entries.size()});
  }
  std::vector<Stream*> waited;
  for (Entry& wait : waits_) {
    const Launch& place = wait.launch.launch;
    const auto [first, last] = place.stream != event::StreamId::kNone
                                   ? open.equal_range(place.stream)
                                   : std::pair(open.begin(), open.end());
    waited.clear();
    for (auto at = first; at != last;) {
      Open& each = at->second;
      bool covers = false;
      for (; (place.stream != event::StreamId::kNone || each.device == place.device) &&
             each.covered < each.count && each.stream->entries[each.covered].order <= wait.order;
           ++each.covered) {
        covers = !each.stream->entries[each.covered].is_wait();
      }
      if (covers) waited.push_back(each.stream);
      at = each.covered == each.count ? open.erase(at) : std::next(at);
    }
    // Of several streams, only one has ended last. To the others it is a wait that did not block.
    if (waited.size() > 1) wait.launch.launch.time = wait.returned;
    for (Stream* stream : waited) stream->entries.push_back(wait);
  }
  waits_.clear();
  for (auto& [key, stream] : streams_) Sort(stream);
}

void Reckoning::AddResult(const format::PendingLaunch& launch, Time start, Time end) {
  Sighting& seen = sightings_[launch.launch.id];
  seen.start = seen.end == Time() ? start : std::min(seen.start, start);
  seen.end = std::max(seen.end, end);
  Accumulate(seen.work, end - start);
  seen.ended = true;
  if (launch.received != launch.launch.ops) return;
  const auto cohort = static_cast<size_t>(launch.launch.cohort);
  if (cohort >= usual_.size()) usual_.resize(cohort + 1);
  Usual& usual = usual_[cohort];
  // The second takes the place of the first, which ran with cold caches. The next few may be of a
  // warm-up on smaller data, and stand for fewer launches than later ones do.
  const double weight = std::max<double>(launch.launch.weight, 1);
  if (usual.ops != 0) usual.weights += weight;
  const double step = std::max(weight / std::max(usual.weights, weight), kLeastStep);
  const Duration length = std::clamp<Duration>(std::min(seen.work, seen.end - seen.start), 0s, 1h);
  usual.length += Times(length - usual.length, step);
  usual.ops = std::max(launch.launch.ops, 1U);
}

void Reckoning::Add(const event::Progress& progress) {
  Sighting& seen = sightings_[progress.launch];
  if (progress.time != Time()) seen.start = progress.time;
  seen.ended |= progress.inclusive != 0;
}

bool Reckoning::Withdraw(const Launch& launch) {
  sightings_[launch.id] = {.ended = true, .withdrawn = true};
  const auto stream = streams_.find({launch.device, launch.stream});
  return stream != streams_.end() &&
         std::ranges::any_of(stream->second.entries | std::views::reverse, [&](const Entry& entry) {
           return entry.launch.launch.id == launch.id && !entry.has_row;
         });
}

// A sample that was thrown away has left a mark all the same, which only its launch's id shows.
const Reckoning::Sighting* Reckoning::SightingOf(const Entry& entry) const {
  if (!entry.sampled && !entry.is_marked() && entry.launch.launch.weight == 0) return nullptr;
  const auto found = sightings_.find(entry.launch.launch.id);
  return found != sightings_.end() ? &found->second : nullptr;
}

bool Reckoning::NeedsRow(const Entry& entry) const {
  if (entry.has_row || entry.is_wait()) return false;
  const Sighting* seen = entry.sampled ? SightingOf(entry) : nullptr;
  return !entry.sampled || (seen != nullptr && seen->withdrawn);
}

std::optional<Reckoning::Fix> Reckoning::FixAt(const Entry& entry) const {
  const Time began = entry.launch.launch.time;
  if (entry.is_wait()) return Fix{entry.returned, entry.returned - began >= kBlockedWait};
  const Sighting* seen = SightingOf(entry);
  if (seen == nullptr || seen->start == Time()) return std::nullopt;
  return Fix{seen->start, seen->start - entry.returned >= kQueuedStamp};
}

size_t Reckoning::CountEnded(const Stream& stream) const {
  for (size_t count = stream.entries.size(); count > 0; --count) {
    const Entry& entry = stream.entries[count - 1];
    if (entry.is_wait()) return count;
    if (const Sighting* seen = SightingOf(entry)) return seen->ended ? count : count - 1;
  }
  return 0;
}

void Reckoning::Settle(Time now) {
  if (streams_.empty()) waits_.clear();
  if (streams_.empty() && sightings_.empty()) return;
  SpreadWaits();
  for (auto& [key, stream] : streams_) {
    Advance(stream, now - kStampLag);
    const size_t waiting = stream.entries.size() - stream.with_rows;
    if (waiting == 0) continue;
    const Time last_heard = std::max(stream.entries[stream.with_rows].order, stream.free);
    if (waiting > kMaxWaitingLaunches) Advance(stream, Time::max());
    if (now - last_heard > kPatienceForAFix ||
        stream.entries.size() > kMaxWaitingLaunches + kMaxDoubted)
      GiveUpOn(stream);
  }
  const bool crowded = streams_.size() > kMaxStreams;
  std::erase_if(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    return stream.entries.empty() || (crowded && stream.with_rows == stream.entries.size());
  });
  if (sightings_.size() > next_sweep_) SweepSightings();
}

// Those that came after their launch had been placed.
void Reckoning::SweepSightings() {
  decltype(sightings_) kept;
  for (const auto& [key, stream] : streams_) {
    for (const Entry& entry : stream.entries) {
      if (SightingOf(entry) != nullptr) kept.insert(sightings_.extract(entry.launch.launch.id));
    }
  }
  sightings_ = std::move(kept);
  next_sweep_ = (2 * sightings_.size()) + kMaxDoubted;
}

void Reckoning::Advance(Stream& stream, Time horizon) {
  for (size_t index = 0; index < stream.entries.size();) {
    const Entry& entry = stream.entries[index];
    const std::optional<Fix> fix = FixAt(entry);
    if (!fix) {
      ++index;
      continue;
    }
    if (fix->time >= horizon) break;
    Place(stream, index, *fix);
    const Sighting* seen = SightingOf(entry);
    if (seen != nullptr) stream.free = std::max({stream.free, seen->start, seen->end});
    if (seen != nullptr && seen->end != Time()) EndGap();
    // A mark lies ahead of its launch, which then begins the next line.
    const bool stays = seen != nullptr && seen->end == Time();
    Drop(stream, stays ? index : index + 1);
    index = stays ? 1 : 0;
  }
  EndGap();
}

// What a mark has shown to be over is placed as it would have run. The rest gets no place.
void Reckoning::GiveUpOn(Stream& stream) {
  Advance(stream, Time::max());
  const size_t ended = CountEnded(stream);
  Place(stream, ended, {.time = Time::max()});
  EndGap();
  Drop(stream, ended);
  for (Entry& entry : stream.entries) {
    if (NeedsRow(entry)) AddRow(entry);
    entry.has_row = true;
  }
  stream.with_rows = stream.entries.size();
  Drop(stream, stream.with_rows - std::min(stream.with_rows, kMaxDoubted));
}

void Reckoning::Place(Stream& stream, size_t count, Fix fix) {
  const size_t last_run = LineUp(stream, count);
  if (slots_.empty()) return;
  Fit(last_run, fix);
  for (const Slot& slot : slots_) {
    GpuOp& row = AddRow(*slot.entry);
    row.reckoned = slot.ops != 0 ? Reckoned::kByCohort : Reckoned::kOnlyBounds;
    row.start = context_.Shifted(slot.start);
    row.end = context_.Shifted(slot.end);
    row.latest_end = context_.Shifted(slot.latest_end);
    if (!gap_)
      gap_ = {.process = row.process, .start = row.start, .kind = event::GapKind::kUnsampled};
    gap_->end = std::max(gap_->end, row.latest_end);
  }
  stream.free = std::max(stream.free, slots_.back().end);
}

// Each starts as soon as it has been launched and the one before it has ended. Returns where the
// last run of them begins in which the stream was never empty.
size_t Reckoning::LineUp(const Stream& stream, size_t count) {
  slots_.clear();
  size_t last_run = 0;
  Time free = stream.free;
  for (size_t index = 0; index < count; ++index) {
    const Entry& entry = stream.entries[index];
    if (!NeedsRow(entry)) continue;
    const Launch& launch = entry.launch.launch;
    const Time ready = launch.kind == OpKind::kCopy ? launch.time : entry.returned;
    if (ready > free) last_run = slots_.size();
    const auto cohort = static_cast<size_t>(launch.cohort);
    const Usual usual = cohort < usual_.size() ? usual_[cohort] : Usual();
    const Time start = std::max(ready, free);
    free = start + usual.length;
    slots_.push_back({.entry = &entry, .start = start, .end = free, .ops = usual.ops});
  }
  return last_run;
}

void Reckoning::Fit(size_t last_run, Fix fix) {
  const Time end = slots_.back().end;
  if (end > fix.time && slots_[last_run].start >= fix.time) last_run = 0;
  const std::span run = std::span(slots_).subspan(last_run);
  const Time start = std::min(run.front().start, fix.time);
  int64_t ops = 0;
  for (const Slot& slot : run) ops += std::max(slot.ops, 1U);
  const Duration slack = fix.tight ? fix.time - end : Duration();
  const bool explained =
      slack <= kSlackOfARun + (ops * kSlackOfAnOp) + ((end - start) / kSlackByLength);

  Duration delay{};
  for (Slot& slot : run) {
    if (end > fix.time) {
      const double factor = std::chrono::duration<double>(fix.time - start) / (end - start);
      slot.start = start + Times(slot.start - start, factor);
      slot.end = start + Times(slot.end - start, factor);
    } else if (explained) {
      // The gaps of a graph lie within its row.
      const Duration length = slot.end - slot.start;
      const Duration gap = slack / ops;
      slot.start += delay;
      slot.end = slot.start + length + (gap * (std::max(slot.ops, 1U) - 1));
      delay += gap * std::max(slot.ops, 1U);
    }
  }
  for (Slot& slot : slots_) {
    const Launch& launch = slot.entry->launch.launch;
    slot.latest_end = slot.end;
    if (slot.ops != 0) continue;
    const Time bound = launch.bytes != 0 ? slot.start + LongestCopy(launch.bytes) : Time::max();
    slot.latest_end = std::max(std::min(bound, fix.time != Time::max() ? fix.time : end), slot.end);
  }
  // Something took longer than its like, or the stream waited for another.
  if (!explained) slots_.back().latest_end = fix.time;
}

void Reckoning::Drop(Stream& stream, size_t count) {
  stream.with_rows -= std::min(stream.with_rows, count);
  stream.sorted -= count;
  for (; count > 0; --count, stream.entries.pop_front()) {
    if (SightingOf(stream.entries.front()) != nullptr)
      sightings_.erase(stream.entries.front().launch.launch.id);
  }
}

GpuOp& Reckoning::AddRow(const Entry& entry) {
  GpuOp& row = context_.builder().Add(RowOfLaunch(context_, entry.launch, OpState::kUnsampled));
  row.id = context_.TakeOpId(entry.launch.launch.id);
  collectives_.Tie(entry.launch.launch.id, row);
  return row;
}

void Reckoning::EndGap() {
  if (gap_ && gap_->end > gap_->start) context_.builder().Add(*gap_);
  gap_.reset();
}

void Reckoning::Finish(bool doubt) {
  SpreadWaits();
  for (auto& [key, stream] : streams_) {
    GiveUpOn(stream);
    if (doubt && !stream.entries.empty()) ReportDoubt(key, stream);
  }
  streams_.clear();
  sightings_.clear();
}

// The stream has not passed its next mark, so it has not got to what lies behind that.
void Reckoning::ReportDoubt(const Key& key, const Stream& stream) {
  Doubt doubt{.process = &context_.process(),
              .device = context_.FindDevice(key.first).row,
              .stream = key.second};
  bool bounded = false;
  for (const Entry& entry : stream.entries) {
    bounded |= entry.is_marked() && !doubt.candidates.empty();
    if (bounded) {
      ++doubt.queued;
    } else {
      doubt.candidates.push_back(RowOfLaunch(context_, entry.launch, OpState::kUnfinished));
    }
    bounded |= entry.sampled;
  }
  doubt.held_up = bounded;
  context_.builder().catalog().doubts.push_back(std::move(doubt));
}

std::optional<Time> Reckoning::EarliestStart() const {
  std::optional<Time> earliest;
  for (const auto& [key, stream] : streams_) {
    if (stream.with_rows == stream.entries.size()) continue;
    const Time start = std::max(stream.entries[stream.with_rows].launch.launch.time, stream.free);
    earliest = std::min(earliest.value_or(start), start);
  }
  return earliest;
}

std::vector<Id> Reckoning::Awaited() const {
  std::vector<Id> calls;
  for (const auto& [key, stream] : streams_) {
    for (const Entry& entry : stream.entries | std::views::drop(CountEnded(stream))) {
      if (!entry.is_marked() || SightingOf(entry) != nullptr) continue;
      calls.push_back(static_cast<Id>(entry.launch.tag));
      break;
    }
  }
  return calls;
}

}  // namespace gpurec::model
