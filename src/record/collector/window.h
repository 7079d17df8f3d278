#pragma once

#include <deque>
#include <optional>

#include "record/collector/sink.h"
#include "record/ring/directory.h"
#include "trace/format/chunk.h"

namespace gpurec::collector {

// Appends to a trace, and drops its oldest segments as the manifest's settings ask. What is to stay
// is copied, a piece at a time, to a new file, which then takes the trace's name in one step; so
// there is a whole trace at every instant. Time is that of the processes' latest event, so the
// window of a job that hangs stays on what it last did.
// Ownership: borrows both arguments. `trace` comes to stand for each new file.
// Threads: one at a time.
class WindowSink final : public Sink {
 public:
  // `trace` is empty, or ends in a whole chunk.
  WindowSink(const ring::RingDirectory& directory, const File& trace);
  WindowSink(const WindowSink&) = delete;
  WindowSink& operator=(const WindowSink&) = delete;
  ~WindowSink() override;

  void Append(ByteView bytes, uint64_t dropped) override;

  // A trace that was deleted or emptied is begun again under its name. Whoever did that may have
  // wanted the room, so nothing is put back.
  std::optional<std::string> Mend() override;

  // Whether the last segment is as large a part of the window as one should be.
  bool WantsSegment() const;

  // Does a moment's work, if there is any. Throws Error, with the remedy, and tries again later.
  void Trim();

 private:
  struct Segment {
    uint64_t offset = 0;
    Time start;
    uint64_t event_bytes = 0;
  };

  struct Copy {
    File file;
    uint64_t from = 0;
    uint64_t done = 0;
  };

  bool HasHeader() const;
  std::string NextPath() const;
  void Observe(const format::ChunkHeader& header);
  std::optional<uint64_t> ChooseStart() const;
  bool IsMostlyRestated() const;
  bool AwaitsTheWatcher(Time now) const;
  void StartCopy(uint64_t from);
  void Replace(const Copy& copy);
  void Claim(const File& file) const;
  void Abandon() noexcept;

  const ring::RingDirectory& directory_;
  const ring::Settings settings_;
  const File& trace_;
  uint64_t size_ = sizeof(format::FileHeader);
  bool was_cut_ = false;
  Time latest_;
  std::deque<Segment> segments_;
  std::optional<Copy> copy_;
  Time next_try_;
  Time replaced_;
};

}  // namespace gpurec::collector
