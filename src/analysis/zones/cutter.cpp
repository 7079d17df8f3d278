#include "analysis/zones/cutter.h"

#include <algorithm>
#include <utility>

#include "analysis/zones/long_run.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kDeepestNest = 1024;
constexpr size_t kMostLossesApart = 1024;

}  // namespace

void ZoneCutter::Add(const model::Zone& zone) {
  const bool timed = zone.start && zone.end;
  if (!zone.is_of_sdk_stream() || (!timed && !zone.is_work)) return;
  waiting_.push({.start = zone.start.value_or(zone.issued),
                 .end = zone.end.value_or(zone.issued),
                 .issued_from = zone.issued_from,
                 .issued = zone.issued,
                 .closed = zone.closed.value_or(Time::min()),
                 .id = zone.id,
                 .name = zone.site.name,
                 .frame = zone.frame,
                 .nest = zone.nest,
                 .process = zone.process,
                 .device = zone.device,
                 .stream_name = zone.stream_name,
                 .stream = zone.stream,
                 .thread = zone.thread,
                 .timed = timed,
                 .is_work = zone.is_work,
                 .is_outermost = zone.parent == 0});
  ++waiting_of_[zone.process];
  if (waiting_.size() <= most_waiting_) return;
  while (waiting_.size() > most_waiting_ / 2) CutNext();
  Settle(waiting_.top().start);
}

void ZoneCutter::NoteWork(const model::Process& process, const model::Device* device) {
  if (recorded_.insert({&process, device}).second) recorded_.insert({&process, nullptr});
}

void ZoneCutter::Add(const model::Gap& gap) {
  std::deque<Unknown>& losses = losses_[gap.process];
  if (losses.size() < kMostLossesApart && (losses.empty() || losses.back().until < gap.start)) {
    losses.push_back({gap.start, gap.end});
  } else {
    losses.back() = {std::min(losses.back().from, gap.start),
                     std::max(losses.back().until, gap.end)};
  }
}

Time ZoneCutter::Settle(Time time) {
  while (!waiting_.empty() && waiting_.top().start < time) CutNext();
  Time settled = time;
  for (auto& [key, lane] : lanes_) {
    CloseUntil(lane, time);
    if (!lane.open.empty() && lane.open.back().zone.is_work) settled = std::min(settled, lane.at);
    if (lane.unknown && lane.unknown->from < time)
      TellUnknown(std::get<Place>(key), std::exchange(lane.unknown->from, time), time);
  }
  std::erase_if(lanes_,
                [](auto& each) { return each.second.open.empty() && !each.second.unknown; });
  for (const Place& place : places_) {
    const auto losses = losses_.find(place.first);
    if (losses != losses_.end() && !losses->second.empty())
      TellUnknown(place, losses->second.front().from, time);
  }
  return settled;
}

bool ZoneCutter::Holds(const model::Process& process) const {
  const auto lane = lanes_.lower_bound({{&process, nullptr}, {}, nullptr});
  return waiting_of_.contains(&process) ||
         (lane != lanes_.end() && std::get<Place>(lane->first).first == &process);
}

void ZoneCutter::Forget(const model::Process& process) {
  losses_.erase(&process);
  for (std::set<Place>* places : {&places_, &recorded_}) {
    auto place = places->lower_bound({&process, nullptr});
    while (place != places->end() && place->first == &process) place = places->erase(place);
  }
}

void ZoneCutter::CutNext() {
  StreamZone zone = waiting_.top();
  waiting_.pop();
  if (--waiting_of_[zone.process] == 0) waiting_of_.erase(zone.process);
  const Place place(zone.process, zone.device);
  zone.is_work &= !recorded_.contains(place);
  if (zone.is_work) PassLosses(zone);
  Lane& lane = lanes_[{place, zone.stream, zone.stream_name}];
  if (!zone.timed) {
    if (!zone.is_work) return;
    lane.unknown = {lane.unknown ? lane.unknown->from : zone.issued, zone.issued};
    return;
  }
  if (lane.unknown && zone.is_outermost && zone.issued_from > lane.unknown->until) {
    TellUnknown(place, lane.unknown->from, zone.start);
    lane.unknown.reset();
  }

  CloseUntil(lane, zone.start);
  if (lane.open.empty()) {
    lane.at = zone.start;
  } else {
    CutUntil(lane, zone.start, zone.issued_from);
  }
  while (!lane.open.empty() && lane.open.back().zone.end <= zone.end) Close(lane);
  if (lane.open.size() == kDeepestNest) return;
  lane.launched = zone.issued;
  lane.launch = ++launches_;
  lane.open.push_back({zone});
}

void ZoneCutter::CloseUntil(Lane& lane, Time time) const {
  while (!lane.open.empty() && lane.open.back().zone.end <= time) {
    const StreamZone& zone = lane.open.back().zone;
    CutUntil(lane, zone.end, zone.closed);
    Close(lane);
  }
}

// `given` is when the host gave the stream what ends the piece. If much of the piece was still to
// come then, the stream had work of its own all along.
void ZoneCutter::CutUntil(Lane& lane, Time time, Time given) const {
  Open& top = lane.open.back();
  const Time start = std::exchange(lane.at, std::max(lane.at, time));
  const Duration length = lane.at - start;
  Duration held = std::clamp(given, start, lane.at) - start;
  if (held < kShortestHold || held < 2 * (length - held)) held = {};
  top.own += length;
  top.held += held;
  const bool resumes = std::exchange(top.has_piece, true);
  if (!top.zone.is_work || !listener_.on_piece || (resumes && length == Duration::zero())) return;
  listener_.on_piece({top.zone, start, lane.at, lane.launched, lane.launch, held, resumes});
}

void ZoneCutter::Close(Lane& lane) const {
  const Open& top = lane.open.back();
  if (listener_.on_end) listener_.on_end(top.zone, top.own, top.held);
  lane.open.pop_back();
}

// A loss does not say which stream it was on, so it counts for every device of its process.
void ZoneCutter::PassLosses(const StreamZone& zone) {
  places_.emplace(zone.process, zone.device);
  const auto found = losses_.find(zone.process);
  if (found == losses_.end() || !zone.timed || !zone.is_outermost) return;
  for (auto& losses = found->second; !losses.empty() && losses.front().until < zone.issued_from;
       losses.pop_front()) {
    for (const Place& place : places_) {
      if (place.first == zone.process) TellUnknown(place, losses.front().from, zone.start);
    }
  }
}

void ZoneCutter::TellUnknown(const Place& place, Time start, Time end) const {
  if (start < end && listener_.on_unknown)
    listener_.on_unknown(*place.first, place.second, start, end);
}

}  // namespace gpurec::analysis
