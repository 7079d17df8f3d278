#include "trace/format/open_collectives.h"

#include <algorithm>

namespace gpurec::format {
namespace {

using event::Collective;
using Stage = Collective::Stage;

constexpr size_t kMaxLaunchingThreads = 4096;

OpenCollectives::LaneKey LaneKeyOf(const Collective& collective) {
  return {collective.group, collective.member, collective.lane()};
}

template <class Map>
OpenCollectives::List TakeOut(Map& map, typename Map::iterator first, typename Map::iterator last) {
  OpenCollectives::List taken;
  for (auto at = first; at != last; at = map.erase(at)) taken.push_back(at->second);
  return taken;
}

}  // namespace

void OpenCollectives::Select(uint32_t thread) {
  if (thread == thread_id_) return;
  if (other_threads_.size() > kMaxLaunchingThreads) {
    for (auto& [id, other] : std::exchange(other_threads_, {})) Loosen(std::move(other.launching));
  }
  if (thread_.last_launch != event::LaunchId::kNone || !thread_.launching.empty())
    other_threads_[thread_id_] = std::move(thread_);
  const auto found = other_threads_.find(thread_id_ = thread);
  thread_ = found != other_threads_.end() ? std::exchange(found->second, {}) : Thread();
}

void OpenCollectives::Add(Collective collective) {
  NoteStanding(collective);
  List& launching = thread_.launching;
  switch (collective.stage) {
    case Stage::kLaunching:
      // Those of one launch have one time, so the launch of any others was lost.
      if (launching.size() == kMaxOpen ||
          (!launching.empty() && (collective.flags & Collective::kByRange) == 0 &&
           launching.back().time != collective.time)) {
        Loosen(std::exchange(launching, {}));
      }
      launching.push_back(collective);
      break;
    case Stage::kLaunched:
      if (thread_.captured) {
        ++missed_in_graphs_;
      } else if (thread_.last_launch != event::LaunchId::kNone) {
        TieTo(thread_.last_launch, collective);
      } else {
        ++missed_in_graphs_;
        loose_.emplace_back(collective).sequence = 0;
      }
      break;
    case Stage::kTied: TieTo(collective.launch, collective); break;
    case Stage::kAlone: loose_.push_back(collective); break;
    default: break;
  }
}

// Another thread may launch a call, and that thread's events may be read first.
void OpenCollectives::NoteStanding(const Collective& collective) {
  const LaneKey key = LaneKeyOf(collective);
  if (collective.group == 0 || (standings_.size() == kMaxLanes && !standings_.contains(key)))
    return;
  Standing& standing = standings_[key];
  if (collective.sequence >= standing.latest.sequence) {
    standing.latest = collective;
    standing.latest.stage = Stage::kStanding;
    standing.latest.flags &= Collective::kCounted;
  }
  if (collective.stage == Stage::kStanding) return;
  if (collective.stage != Stage::kCalled) {
    standing.launched = std::max(standing.launched, collective.sequence);
    called_.erase({key, collective.sequence});
  } else if (collective.sequence > standing.launched && called_.size() < kMaxOpen) {
    called_[{key, collective.sequence}] = collective;
  }
}

void OpenCollectives::Loosen(List collectives) {
  std::ranges::move(collectives, std::back_inserter(loose_));
}

// Ranges do not say which of several kernels has which call.
void OpenCollectives::TieTo(const event::Launch& launch) {
  const event::ZoneId last_range = std::exchange(thread_.range, {});
  if (thread_.launching.empty()) {
    if (launch.origin.zone == last_range) Loosen(Take(thread_.last_launch));
    return;
  }
  if ((thread_.launching.front().flags & Collective::kByRange) != 0)
    thread_.range = launch.origin.zone;
  for (const Collective& each : std::exchange(thread_.launching, {})) TieTo(launch.id, each);
}

void OpenCollectives::TieTo(event::LaunchId launch, Collective collective) {
  if (tied_.size() == kMaxOpen) loose_.push_back(tied_.extract(tied_.begin()).mapped());
  collective.launch = launch;
  tied_.emplace(Tie(launch, collective.is_captured() ? collective.origin.zone : event::ZoneId()),
                collective);
}

OpenCollectives::List OpenCollectives::Take(const event::Op& kernel) {
  auto found = tied_.equal_range({kernel.launch, event::ZoneId::kNone});
  if (found.first == found.second && kernel.graph != 0)
    found = tied_.equal_range({kernel.launch, kernel.origin.zone});
  return TakeOut(tied_, found.first, found.second);
}

OpenCollectives::List OpenCollectives::Take(event::LaunchId launch) {
  return TakeOut(tied_, tied_.lower_bound({launch, event::ZoneId::kNone}),
                 tied_.upper_bound({launch, event::ZoneId{UINT64_MAX}}));
}

OpenCollectives::List OpenCollectives::TakeAll() {
  Loosen(TakeOut(tied_, tied_.begin(), tied_.end()));
  Loosen(std::exchange(thread_, {}).launching);
  for (auto& [id, other] : std::exchange(other_threads_, {})) Loosen(std::move(other.launching));
  Loosen(TakeOut(called_, called_.begin(), called_.end()));
  return TakeLoose();
}

void OpenCollectives::KeepTied(const std::function<bool(event::LaunchId)>& is_pending) {
  std::erase_if(tied_, [&](const auto& entry) { return !is_pending(entry.first.first); });
}

OpenCollectives::List OpenCollectives::Restate() const {
  List events;
  for (const auto& [key, standing] : standings_) events.push_back(standing.latest);
  for (const auto& [tie, collective] : tied_) events.emplace_back(collective).stage = Stage::kTied;
  for (const auto& [key, collective] : called_) events.push_back(collective);
  return events;
}

}  // namespace gpurec::format
