#pragma once

#include <sys/types.h>

#include "cli/watch/options.h"
#include "record/launch/recording.h"

namespace gpurec::cli {

// The watcher, as `run` sees it. Nothing here throws, and its death harms nothing else.
// Ownership: it is left to itself, if it has not ended.
// Threads: the only one.
class WatcherProcess {
 public:
  // Just after the program has started.
  WatcherProcess(const WatchOptions& options, const launch::Recording& recording);

  // Says what it has said.
  void Relay();

  // Waits a while for its last saves.
  void Conclude();

 private:
  File socket_;
  pid_t pid_ = 0;
};

}  // namespace gpurec::cli
