#pragma once

#include <array>
#include <atomic>

#include "trace/event/origin_events.h"

namespace gpurec::recorder {

// Counts the open zones that bear the name which `--capture-range` gave.
// Ownership: borrows `open`.
// Threads: any. No lock.
class CaptureZone {
 public:
  explicit CaptureZone(std::atomic<int>& open) : open_(open) {}

  void Watch(event::SiteId site) { Word(site) |= Bit(site); }
  void Enter(event::SiteId site) { Count(site, 1); }
  void Leave(event::SiteId site) { Count(site, -1); }

 private:
  static uint64_t Bit(event::SiteId site) {
    return uint64_t{1} << (static_cast<size_t>(site) % 64);
  }

  std::atomic<uint64_t>& Word(event::SiteId site) {
    return sites_[static_cast<size_t>(site) / 64 % sites_.size()];
  }

  void Count(event::SiteId site, int change) {
    if ((Word(site) & Bit(site)) != 0) open_ += change;
  }

  std::atomic<int>& open_;
  std::array<std::atomic<uint64_t>, (event::Site::kMaxCount / 64) + 1> sites_{};
};

}  // namespace gpurec::recorder
