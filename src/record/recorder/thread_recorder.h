#pragma once

#include <array>
#include <memory>
#include <span>

#include "record/recorder/annotator.h"
#include "record/recorder/capture_zone.h"
#include "record/recorder/channel.h"
#include "record/recorder/origins/origins.h"

namespace gpurec::recorder {

// Writes one thread's events to each channel, and keeps its stack of zones. What finds no room in
// the first channel is lost to both, so that the second is a copy. Threads: the owning thread only.
// It allocates only in Connect and in the two caches, and locks only as a ThreadWriter does.
class alignas(64) ThreadRecorder {
 public:
  static constexpr size_t kMaxZoneDepth = 128;
  using Track = ThreadWriters::Nested ThreadWriters::*;

  explicit ThreadRecorder(std::atomic<uint64_t>& zone_ids) : zone_ids_(zone_ids) {}

  uint64_t generation() const { return generation_; }

  // Either may be null. Throws std::bad_alloc.
  void Connect(uint64_t generation, std::shared_ptr<Channel> first,
               std::shared_ptr<Channel> second);

  // Those that are open now count too. `capture` may be null.
  void CountZonesIn(const std::shared_ptr<CaptureZone>& capture) noexcept;

  // For the child of a fork, where the rings are not mapped.
  void Abandon() noexcept;

  // These two return false if the event was dropped, and count it as `loss`.
  template <class Event>
  bool Append(Track track, const Event& event, event::LossKind loss) noexcept {
    if (first_ && !(*first_.*track).writer.Append(event)) [[unlikely]] {
      return Drop(loss);
    }
    if (copy_ && !(*copy_.*track).writer.Append(event)) [[unlikely]] {
      copy_->channel->Lose(loss, 1);
    }
    return true;
  }

  template <class End, class Begin>
  bool Open(Track track, const Begin& begin, event::LossKind loss) noexcept {
    if (first_ && !(*first_.*track).writer.Open<End>(begin)) [[unlikely]] {
      return Drop(loss);
    }
    if (copy_) [[unlikely]] {
      ThreadWriters::Nested& copy = *copy_.*track;
      const bool opened = copy.writer.Open<End>(begin);
      copy.opened = (copy.opened << 1) | (opened ? 1U : 0U);
      if (!opened) copy_->channel->Lose(loss, 1);
    }
    return true;
  }

  // A channel that came after the Open has kept no room, and so gets no end.
  template <class End>
  void Close(Track track, const End& end) noexcept {
    if (first_) (*first_.*track).writer.Close(end);
    if (copy_) [[unlikely]] {
      ThreadWriters::Nested& copy = *copy_.*track;
      if ((copy.opened & 1) != 0) copy.writer.Close(end);
      copy.opened >>= 1;
    }
  }

  // Null unless all that Open and Close do is to call it.
  ring::RingWriter* SoleWriter(Track track) {
    return first_ && !copy_ ? (*first_.*track).writer.own() : nullptr;
  }

  void Lose(event::LossKind kind, uint64_t count) const noexcept;

  event::ZoneId NextZoneId() noexcept {
    if (NeedsZoneIds()) [[unlikely]] {
      next_zone_ = zone_ids_.fetch_add(kZoneIdsAtOnce, std::memory_order_relaxed) + 1;
    }
    return event::ZoneId{next_zone_++};
  }

  // kNone if it was dropped.
  event::ZoneId BeginZone(event::SiteId site, Time time) noexcept {
    return CanBeginPlainly() ? BeginPlainly(site, time) : BeginAnyZone(site, time);
  }

  // False unless it is the innermost of the SDK's. If it is further out, those inside it end too.
  bool EndZone(event::ZoneId id, Time time) noexcept {
    if (!CanEndPlainly(id)) return EndAnyZone(id, time);
    EndPlainly(time);
    return true;
  }

  // A plain zone needs only a few stores to the thread's own block. These four call nothing, so a
  // caller that does the same saves no register.
  bool CanBeginPlainly() const noexcept {
    return plain_ != nullptr && depth_ < kMaxZoneDepth && !NeedsZoneIds() &&
           plain_->CanOpenHere<event::ZoneEnd, event::ZoneBegin>();
  }

  [[gnu::always_inline]] event::ZoneId BeginPlainly(event::SiteId site, Time time) noexcept {
    const event::ZoneId id{next_zone_++};
    plain_->OpenHere<event::ZoneEnd>(
        [&] { return event::ZoneBegin{.time = time, .id = id, .site = site}; });
    zones_[depth_++] = {.id = id, .site = site};
    return id;
  }

  bool CanEndPlainly(event::ZoneId id) const noexcept {
    return plain_ != nullptr && depth_ > 0 && zones_[depth_ - 1].id == id &&
           plain_->CanCloseHere<event::ZoneEnd>();
  }

  [[gnu::always_inline]] void EndPlainly(Time time) noexcept {
    plain_->CloseHere(event::ZoneEnd{.time = time});
    --depth_;
  }

  // As Annotations::Push and Pop. Nests may overlap each other, and the SDK's zones.
  int PushRange(event::SiteId site, Annotations::Nest nest, const Clock& clock) noexcept;
  int PopRange(Annotations::Nest nest, Time time) noexcept;

  std::span<OpenZone> zones() { return std::span(zones_).first(depth_); }

  // Made on first use. Throws std::bad_alloc.
  Origins& origins() { return origins_ ? *origins_ : *(origins_ = std::make_unique<Origins>()); }
  SiteCache& sites() { return sites_ ? *sites_ : *(sites_ = std::make_unique<SiteCache>()); }

 private:
  // Ids come from the process in runs, so that threads seldom meet.
  static constexpr uint64_t kZoneIdsAtOnce = 1024;

  bool NeedsZoneIds() const { return next_zone_ % kZoneIdsAtOnce == 0; }
  bool Drop(event::LossKind loss) const noexcept;
  event::ZoneId BeginAnyZone(event::SiteId site, Time time) noexcept;
  bool EndAnyZone(event::ZoneId id, Time time) noexcept;
  int CountOpen(Annotations::Nest nest) noexcept;
  void End(OpenZone& zone, Time time) noexcept;
  void CloseEnded() noexcept;

  uint64_t generation_ = 0;
  std::unique_ptr<ThreadWriters> first_;
  std::unique_ptr<ThreadWriters> copy_;
  ring::RingWriter* plain_ = nullptr;  // Of zones, if all that they need is to be written there.
  uint64_t next_zone_ = 0;
  size_t depth_ = 0;
  bool overlapping_ = false;  // A zone may be over, and wait for those inside it.
  int too_deep_ = 0;          // Ranges that were pushed on a full stack.
  std::atomic<uint64_t>& zone_ids_;
  std::shared_ptr<CaptureZone> capture_;
  std::unique_ptr<Origins> origins_;
  std::unique_ptr<SiteCache> sites_;
  std::array<OpenZone, kMaxZoneDepth> zones_{};
};

}  // namespace gpurec::recorder
