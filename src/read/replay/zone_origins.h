#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <utility>

#include "read/replay/process_context.h"

namespace gpurec::model {

// Works out when, and inside which of its own zones, the host gave each zone to its stream, and
// whether those zones are all that is known of the process's work.
// Ownership: borrows `context`.
// Threads: one at a time.
class ZoneOrigins {
 public:
  using HostStack = std::span<const event::ZoneBegin>;

  explicit ZoneOrigins(ProcessContext& context) : context_(context) {}

  void SelectThread(uint32_t thread);

  // Of each event among the thread's zones. Early traces date a zone on a stream only by these.
  void NoteTime(Time time) {
    thread_.last = time;
    if (thread_.next) [[unlikely]] {
      *std::exchange(thread_.next, nullptr) = time - Duration(1);
    }
  }

  // A backend records the process, or would but for a pause.
  void NoteBackend() { has_backend_ = true; }

  void Begin(const event::GpuZoneBegin& begin, HostStack stack);

  // These two fill in the part of a row that is in no table.
  void End(const event::GpuZoneBegin& begin, const event::GpuZoneEnd& end, Zone& row);
  void Place(HostStack stack, Zone& row);

  // Makes a gap of it, if it is of zones that would have stood for work.
  void NoteLoss(const event::Loss& loss);

  // No zone that stands for work, and is yet to end, starts before this.
  std::optional<Time> EarliestStart() const;

 private:
  struct Thread {
    Time last;
    std::shared_ptr<Time> next;  // For the zones that have begun since `last`.
  };

  struct Pending {
    Time from;
    std::shared_ptr<const Time> until;  // Null if `from` is exact.
    const Path* nest = nullptr;
    const Device* device = nullptr;
  };

  bool IsWork(const Device* device) const;
  const Path* NestOf(HostStack stack);
  const Path* FrameOf(const Site& site);
  const Path* Extend(const Path* outer, const Site& site);

  ProcessContext& context_;
  bool has_backend_ = false;
  bool has_stream_zones_ = false;
  uint32_t selected_ = 0;
  Thread thread_;
  std::unordered_map<uint32_t, Thread> other_threads_;
  std::unordered_map<event::ZoneId, Pending> pending_;
};

}  // namespace gpurec::model
