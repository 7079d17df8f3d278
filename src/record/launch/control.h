#pragma once

#include <string>

#include "record/ring/directory.h"

namespace gpurec::launch {

// A hold on a recording that is under way, from outside it. Only its owner can open its rings, and
// so only its owner can have one. Failures throw Error.
// Threads: one at a time.
class Control {
 public:
  explicit Control(std::string trace_path);

  // On the trace's clock.
  Time Now() const { return directory_.manifest().clock.Now(); }

  // Takes effect at each process's next call, and cancels --delay. Returns whether it was paused.
  bool SetPaused(bool paused) const;

  // Copies all that has been recorded and kept up to now into an empty file.
  void Snapshot(const File& to) const;

 private:
  std::string path_;
  ring::RingDirectory directory_;
};

}  // namespace gpurec::launch
