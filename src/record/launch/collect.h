#pragma once

#include <csignal>

#include "record/ring/directory.h"

namespace gpurec::launch {

// Tells the collector's process to look at the manifest now.
constexpr int kWakeSignal = SIGUSR1;

// The life of the collector's process: carries on with `trace` until the program and every traced
// process have ended. It has no terminal, and reports through the manifest. Returns an exit code,
// which is 0 also if the trace could not be written and the rings were left for later.
int Collect(const ring::RingDirectory& directory, const File& trace);

}  // namespace gpurec::launch
