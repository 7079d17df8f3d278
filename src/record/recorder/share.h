#pragma once

#include "base/clock.h"

// What a backend has if it shares its runtime's tool interface with a framework's own profiler.
// It makes way for that profiler, if loaded, to run on while sessions come and go, and records
// nothing. True if there is one, and it has not begun to collect since the first such call.
// Ownership: `clock` is the recorder's, and lives for ever.
extern "C" [[gnu::visibility("default")]] bool gpurec_backend_share(
    const gpurec::Clock* clock) noexcept;
