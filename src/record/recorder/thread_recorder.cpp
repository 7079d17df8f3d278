#include "record/recorder/thread_recorder.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "base/thread_id.h"

namespace gpurec::recorder {
namespace {

void Reconnect(std::unique_ptr<ThreadWriters>& lane, std::shared_ptr<Channel> channel) {
  if (lane && lane->channel == channel) return;
  lane.reset();
  if (channel)
    lane = std::make_unique<ThreadWriters>(std::move(channel), static_cast<uint32_t>(ThreadId()));
}

}  // namespace

void ThreadRecorder::Connect(uint64_t generation, std::shared_ptr<Channel> first,
                             std::shared_ptr<Channel> second) {
  if (!first) first.swap(second);
  plain_ = nullptr;
  Reconnect(first_, std::move(first));
  Reconnect(copy_, std::move(second));
  generation_ = generation;
}

void ThreadRecorder::CountZonesIn(const std::shared_ptr<CaptureZone>& capture) noexcept {
  if (std::exchange(capture_, capture) == capture || !capture) return;
  plain_ = nullptr;
  for (const OpenZone& zone : zones()) {
    if (!zone.over()) capture->Enter(zone.site);
  }
}

void ThreadRecorder::Abandon() noexcept {
  plain_ = nullptr;
  for (std::unique_ptr<ThreadWriters>* lane : {&first_, &copy_}) {
    [[maybe_unused]] const ThreadWriters* leaked = lane->release();
  }
}

void ThreadRecorder::Lose(event::LossKind kind, uint64_t count) const noexcept {
  if (first_) first_->channel->Lose(kind, count);
  if (copy_) copy_->channel->Lose(kind, count);
}

bool ThreadRecorder::Drop(event::LossKind loss) const noexcept {
  Lose(loss, 1);
  return false;
}

event::ZoneId ThreadRecorder::BeginAnyZone(event::SiteId site, Time time) noexcept {
  if (depth_ == kMaxZoneDepth) {
    Lose(event::LossKind::kZoneDepth, 1);
    return event::ZoneId::kNone;
  }
  const event::ZoneBegin begin{.time = time, .id = NextZoneId(), .site = site};
  if (!Open<event::ZoneEnd>(&ThreadWriters::zones, begin, event::LossKind::kZoneRingFull))
    return event::ZoneId::kNone;
  if (capture_ != nullptr) capture_->Enter(site);
  if (capture_ == nullptr && !overlapping_) plain_ = SoleWriter(&ThreadWriters::zones);
  zones_[depth_++] = {.id = begin.id, .site = site};
  return begin.id;
}

bool ThreadRecorder::EndAnyZone(event::ZoneId id, Time time) noexcept {
  int ended = 0;
  for (OpenZone& zone : std::span(std::ranges::find(zones(), id, &OpenZone::id), zones().end())) {
    if (zone.nest != 0 || zone.over()) continue;
    End(zone, time);
    ++ended;
  }
  CloseEnded();
  return ended == 1;
}

int ThreadRecorder::PushRange(event::SiteId site, Annotations::Nest nest,
                              const Clock& clock) noexcept {
  const int outside = CountOpen(nest) + too_deep_;
  const size_t depth = depth_;
  if (BeginZone(site, clock.Now()) == event::ZoneId::kNone) [[unlikely]] {
    if (depth == kMaxZoneDepth) {
      ++too_deep_;
      return outside;
    }
    // Its pop will come all the same.
    if (capture_ != nullptr) capture_->Enter(site);
    zones_[depth_++] = {.site = site};
  }
  zones_[depth].nest = nest;
  return outside;
}

int ThreadRecorder::PopRange(Annotations::Nest nest, Time time) noexcept {
  if (too_deep_ > 0) [[unlikely]] {
    return CountOpen(nest) + --too_deep_;
  }
  for (OpenZone& zone : zones() | std::views::reverse) {
    if (zone.nest != nest || zone.over()) continue;
    End(zone, time);
    CloseEnded();
    return CountOpen(nest);
  }
  return -1;
}

int ThreadRecorder::CountOpen(Annotations::Nest nest) noexcept {
  return static_cast<int>(std::ranges::count_if(
      zones(), [&](const OpenZone& zone) { return zone.nest == nest && !zone.over(); }));
}

void ThreadRecorder::End(OpenZone& zone, Time time) noexcept {
  zone.ended = time;
  if (capture_ != nullptr) capture_->Leave(zone.site);
  if (&zone == &zones().back()) return;
  // Its end must wait for those inside it, which are no longer within it.
  overlapping_ = true;
  plain_ = nullptr;
  for (OpenZone& inner : std::span(&zone, zones_.data() + depth_))
    inner.path = event::PathId::kNone;
}

void ThreadRecorder::CloseEnded() noexcept {
  for (; depth_ > 0 && zones_[depth_ - 1].over(); --depth_) {
    const OpenZone& zone = zones_[depth_ - 1];
    if (zone.id != event::ZoneId::kNone)
      Close(&ThreadWriters::zones, event::ZoneEnd{.time = zone.ended});
  }
  if (depth_ == 0) overlapping_ = false;
}

}  // namespace gpurec::recorder
