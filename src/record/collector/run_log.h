#pragma once

#include <map>
#include <string>
#include <string_view>

#include "record/collector/trace_writer.h"
#include "record/ring/directory.h"

namespace gpurec::collector {

// A device, with what its names stand for.
struct DeviceText {
  event::Device device;
  std::string name;
  std::string uuid;
  uint32_t pid = 0;  // Of a process that uses it.
};

// Writes the events that are about the run as a whole. A note or an ending is written only once,
// so a collector that takes over need not know what the last one said.
// Ownership: borrows both arguments.
// Threads: the collector's.
class RunLog {
 public:
  RunLog(const ring::RingDirectory& directory, TraceWriter& writer);

  void Start(std::string_view command);
  void Note(std::string_view text, event::NoteKind kind = event::NoteKind::kGap);

  // A loss of the run's own. `total` is since its start.
  void Count(event::LossKind kind, uint64_t total);
  void CountMore(event::LossKind kind, uint64_t more) { Count(kind, logged().Lost(kind) + more); }

  // Each `code` is an errno.
  void NoteRingFailure(int code);
  void NoteSmallRing(int code);
  void NoteOverflow();

  void Sighted(uint32_t pid, uint32_t parent_pid, std::string_view command);

  void Sampled(const DeviceText& device, event::DeviceSample sample);

  // Whether a window is kept on what the program last did, which more events would push out.
  bool IsResting(Time now) const;

  // For a source in the collector, with events of its own.
  event::DeviceId Define(const DeviceText& device);
  event::NameId Intern(std::string_view text);

  template <class Event>
  void Add(const Event& event) {
    writer_.Select(format::kRunItself);
    writer_.Add(event);
  }

  // A process has recorded something.
  void NoteActivity(Time now) { last_activity_ = now; }

  // Keeps up the pairs with wall time, and tells how the program ended once that is known.
  void Update();

  void End();

 private:
  const Checkpoint& logged() const { return writer_.checkpoint(format::kRunItself); }
  bool IsDue(Time now, Time& last) const;

  const ring::RingDirectory& directory_;
  TraceWriter& writer_;
  std::map<std::string, event::NameId, std::less<>> names_;
  Time last_activity_;
  Time last_wall_clock_;
  std::map<event::NameId, Time> last_samples_;  // By the device's uuid.
};

}  // namespace gpurec::collector
