#pragma once

#include "record/collector/window.h"

namespace gpurec::sdk {

// The trace of a session. Its descriptor is in the program's table, and a program may close all of
// those and open others. So it has a high number, is checked before each use, and is opened again
// by its name if it is no longer ours. Failures throw SystemError.
// Ownership: borrows `directory`, and keeps a descriptor of its own.
// Threads: one at a time.
class SessionFile final : public collector::Sink {
 public:
  SessionFile(const ring::RingDirectory& directory, const File& trace);
  SessionFile(const SessionFile&) = delete;
  SessionFile& operator=(const SessionFile&) = delete;
  ~SessionFile() override;

  void Append(ByteView bytes, uint64_t dropped) override;
  std::optional<std::string> Mend() override;

  File Duplicate();

 private:
  bool IsOurs() const;
  void Reclaim();

  const ring::RingDirectory& directory_;
  File trace_;
  collector::WindowSink sink_{directory_, trace_};
};

}  // namespace gpurec::sdk
