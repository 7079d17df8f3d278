#pragma once

#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "record/collector/resume.h"
#include "record/collector/run_log.h"
#include "record/ring/directory.h"
#include "record/ring/reader.h"

namespace gpurec::collector {

// Moves the records of one run from its rings into a sink. A block is released only after its
// chunk is stored, so a collector may die at any instruction and another take over.
// Ownership: borrows `directory` and `sink`. The caller holds the directory's lock.
// Threads: one at a time.
class Collector {
 public:
  // No record waits longer than this for its chunk.
  static constexpr auto kMaxDelay = std::chrono::milliseconds(900);

  enum class Flush : uint8_t { kWhenDue, kEverything };

  // What the code at an offset in a library is, the outermost first. It stays valid until the next
  // call.
  using Symbolizer =
      std::function<std::vector<event::Symbol>(const std::string& library, uint32_t offset)>;

  Collector(const ring::RingDirectory& directory, Sink& sink, ResumePoint from = {},
            uint64_t segment_bytes = TraceWriter::kDefaultSegmentBytes);

  // Looks at every ring once. Throws the sink's SystemError; nothing is lost by that, and a later
  // Poll tries again.
  void Poll(Flush flush);

  // After a Poll that did not throw.
  void StartSegment() { writer_.StartSegment(); }

  // For a collector inside its only process, once it has that ring. From then on it neither holds
  // nor opens a descriptor, which the program might close and use for a file of its own.
  void GiveUpDescriptors();

  void SetSymbolizer(Symbolizer symbolizer) { symbolizer_ = std::move(symbolizer); }

  // Of the live processes. One that several use comes several times.
  std::vector<DeviceText> Devices();

  // How long the caller may sleep before the next Poll.
  Duration Patience() const;

  // The processes that had a ring at the last Poll.
  size_t live_processes() const { return processes_.size(); }

  // Whether each of those has run its exit handlers, and only the system has yet to let go of it.
  bool AllHaveExited() const;

  // Ends the trace and removes the directory. For when the program is over and no process is live.
  void Finish();

  RunLog& log() { return log_; }
  ring::Manifest& manifest() const { return directory_.manifest(); }

 private:
  struct Process {
    std::optional<File> file;  // Unless descriptors are scarce.
    ring::MappedRing mapped;
    ring::RingReader reader;
    Progress earlier;  // What a collector before us stored.
    Time flushed;
    Time last_seen;
  };

  void LookAfterFiles();
  bool ExpectsARing(Time now);
  bool HasEnded(uint32_t number, const Process& process) const;
  void AdoptNewRings(Time now);
  void Collect(uint32_t number, Process& process);
  void AddSymbols(uint32_t number, const event::Site& site);
  void Retire(uint32_t number, const Process& process);
  void StoreChunk(const Process& process, std::vector<ring::Extent> extents);

  const ring::RingDirectory& directory_;
  Sink& sink_;
  Clock clock_;
  TraceWriter writer_;
  RunLog log_;
  std::map<uint32_t, Progress> resumed_;
  std::map<uint32_t, Process> processes_;
  std::set<uint32_t> unreadable_;  // The numbers of rings.
  bool inside_program_ = false;
  Symbolizer symbolizer_;
  Time next_census_;
  uint32_t numbers_taken_ = 0;  // By processes, as last seen,
  Time number_taken_;           // and when that last rose.
  Time last_active_;
  double backlog_ = 0;
  bool finished_ = false;
};

}  // namespace gpurec::collector
