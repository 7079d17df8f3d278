#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>

#include "trace/event/collective_events.h"

namespace gpurec::recorder {

// The collectives that have been put into graphs. Their library hears nothing of a replay, so the
// backend that launches one has them recorded. Each is known by a zone round the capture of its
// kernel alone, which the kernel's origin has.
// Threads: any.
class CapturedCollectives {
 public:
  static constexpr size_t kMaxKept = size_t{1} << 18;

  // `sequence` is that of its lane, and must never go. Throws std::bad_alloc.
  void Add(const event::Collective& collective, std::atomic<uint64_t>& sequence);

  bool Has(event::ZoneId zone) noexcept;

  // Numbers those of `zones`, and records them if the recording is not paused.
  void Replay(std::span<const event::ZoneId> zones) noexcept;

 private:
  std::mutex mutex_;
  std::multimap<event::ZoneId, std::pair<event::Collective, std::atomic<uint64_t>*>> by_zone_;
};

}  // namespace gpurec::recorder
