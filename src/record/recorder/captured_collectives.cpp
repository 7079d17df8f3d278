#include "record/recorder/captured_collectives.h"

#include "record/recorder/process_recorder.h"

namespace gpurec::recorder {

void CapturedCollectives::Add(const event::Collective& collective,
                              std::atomic<uint64_t>& sequence) {
  const std::scoped_lock lock(mutex_);
  if (by_zone_.size() == kMaxKept) {
    by_zone_.erase(by_zone_.begin());
    ProcessRecorder::Get().Note(
        "the program has put over 262,144 collectives into graphs, so those of its oldest graphs "
        "are not in the table collectives");
  }
  by_zone_.emplace(collective.origin.zone, std::pair(collective, &sequence));
}

bool CapturedCollectives::Has(event::ZoneId zone) noexcept {
  const std::scoped_lock lock(mutex_);
  return by_zone_.contains(zone);
}

void CapturedCollectives::Replay(std::span<const event::ZoneId> zones) noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  const bool admitted = recorder.Admits();
  const Time now = recorder.clock().Now();
  const std::scoped_lock lock(mutex_);
  for (const event::ZoneId zone : zones) {
    for (auto [at, last] = by_zone_.equal_range(zone); at != last; ++at) {
      auto& [collective, sequence] = at->second;
      collective.time = now;
      collective.sequence = sequence->fetch_add(1, std::memory_order_relaxed) + 1;
      if (admitted) recorder.Report(collective);
    }
  }
}

}  // namespace gpurec::recorder
