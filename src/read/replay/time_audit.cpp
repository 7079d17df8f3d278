#include "read/replay/time_audit.h"

#include <algorithm>

namespace gpurec::model {
namespace {

// What is forgotten past these can only leave a false time unproven.
constexpr size_t kMaxRemembered = size_t{1} << 14;
constexpr size_t kMaxWaiters = 256;
constexpr size_t kWaitsShared = 4 * kMaxRemembered;  // Among the waiters.

// Programmatic dependent launch lets the next kernel or two of a stream start early, not this many.
constexpr ptrdiff_t kImpossibleOverlap = 8;

template <class Key>
void Remember(std::set<Key>& keys, Key key) {
  keys.insert(keys.end(), key);
  if (keys.size() > kMaxRemembered) keys.erase(keys.begin());
}

// Whether a node is still running when every other has started, many of them on its own stream. A
// branch that does run beside the rest has a stream to itself.
bool OverlapsItsSuccessors(std::span<const event::Op* const> nodes) {
  const Time last_start = std::ranges::max(nodes, {}, &event::Op::start)->start;
  std::map<event::StreamId, Time> first_open;
  for (const event::Op* node : nodes) {
    if (node->end <= last_start) continue;
    Time& start = first_open.try_emplace(node->stream, node->start).first->second;
    start = std::min(start, node->start);
  }
  std::map<event::StreamId, ptrdiff_t> successors;
  return std::ranges::any_of(nodes, [&](const event::Op* node) {
    const auto open = first_open.find(node->stream);
    return open != first_open.end() && node->start > open->second &&
           ++successors[node->stream] == kImpossibleOverlap;
  });
}

}  // namespace

void TimeAudit::NoteWait(uint32_t thread, event::StreamId stream, Time start, Time end) {
  if (waits_.size() == kMaxWaiters && !waits_.contains({thread, stream})) waits_.clear();
  std::deque<Wait>& waits = waits_[{thread, stream}];
  if (!waits.empty() && start < waits.back().start) return;
  const size_t share = std::min(kMaxRemembered, kWaitsShared / waits_.size());
  while (waits.size() >= share) waits.pop_front();
  waits.push_back({start, end});
}

void TimeAudit::NoteUntimedReplay(Time time) { Remember(untimed_replays_, time); }

void TimeAudit::JudgeReplay(std::span<const event::Op* const> nodes,
                            const format::PendingLaunch& launch) {
  const Time start = std::ranges::min(nodes, {}, &event::Op::start)->start;
  const Time end = std::ranges::max(nodes, {}, &event::Op::end)->end;
  const auto untimed = untimed_replays_.upper_bound(launch.launch.time);
  if (untimed == untimed_replays_.end() || *untimed >= end) return;
  if (Exceeds(end - start, launch, launch.launch.stream) ||
      Exceeds(end - start, launch, event::StreamId::kNone) || OverlapsItsSuccessors(nodes)) {
    Remember(overwritten_, launch.launch.id);
  }
}

bool TimeAudit::Exceeds(Duration length, const format::PendingLaunch& launch,
                        event::StreamId stream) const {
  const auto waits = waits_.find({launch.thread, stream});
  if (waits == waits_.end()) return false;
  const auto wait = std::ranges::upper_bound(waits->second, launch.launch.time, {}, &Wait::start);
  if (wait == waits->second.end()) return false;
  // The two clocks may not run at quite one rate.
  const Duration available = wait->end - launch.launch.time;
  return length > available + (available / 50) + kSlack;
}

}  // namespace gpurec::model
