#pragma once

#include "record/recorder/annotations.h"
#include "record/recorder/memo.h"
#include "record/recorder/site_text.h"

namespace gpurec::recorder {

// Spares a thread the recorder's lock for the sites of ranges that it has seen before.
// Threads: the owning thread only. May throw std::bad_alloc.
class SiteCache {
 public:
  event::SiteId Find(const SiteText& text);

 private:
  Memo<event::SiteId> sites_;
};

// Records annotations as the zones and marks of the ProcessRecorder.
class Annotator final : public Annotations {
 public:
  static event::SiteId Site(const SiteText& text) noexcept;

  event::SiteId Site(std::string_view name, std::string_view detail) noexcept override {
    return Site({.name = name, .detail = detail, .kind = event::SiteKind::kZone});
  }
  int Push(event::SiteId site, Nest nest) noexcept override;
  int Pop(Nest nest) noexcept override;
  uint64_t Start(event::SiteId site) noexcept override;
  void End(uint64_t range) noexcept override;
  void Mark(event::SiteId site) noexcept override;
  void Value(event::SiteId site, double value) noexcept override;
  void NameThread(uint32_t thread, std::string_view name) noexcept override;
  void NameStream(event::StreamId stream, std::string_view name) noexcept override;
};

}  // namespace gpurec::recorder
