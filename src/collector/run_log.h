#pragma once

#include <map>
#include <string>
#include <string_view>

#include "collector/trace_writer.h"
#include "ring/directory.h"

namespace gpurec::collector {

// A device, with what its names stand for.
struct DeviceText {
  event::Device device;
  std::string name;
  std::string uuid;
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
  void NoteRingFailure(int code);
  void NoteIfSmall(size_t ring_bytes);
  void Sighted(uint32_t pid, uint32_t parent_pid, std::string_view command);

  void Sampled(const DeviceText& device, event::DeviceSample sample);

  // Keeps up the pairs with wall time, and tells how the program ended once that is known.
  void Update();

  void End();

 private:
  const Checkpoint& logged() const { return writer_.checkpoint(format::kRunItself); }
  event::NameId Intern(std::string_view text);

  template <class Event>
  void Add(const Event& event) {
    writer_.Select(format::kRunItself);
    writer_.Add(event);
  }

  const ring::RingDirectory& directory_;
  TraceWriter& writer_;
  std::map<std::string, event::NameId, std::less<>> names_;
  Time next_wall_clock_;
};

}  // namespace gpurec::collector
