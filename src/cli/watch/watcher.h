#pragma once

#include "cli/watch/options.h"
#include "cli/watch/voice.h"
#include "record/ring/directory.h"

namespace gpurec::cli {

// The whole life of the watcher's process. It returns once the run is over and all is saved.
void Watch(const WatchOptions& options, const ring::RingDirectory& directory, File trace,
           Voice& voice);

}  // namespace gpurec::cli
