#pragma once

#include "base/units.h"

// The backends, as a session sees them. Only CUDA's can come and go while its runtime runs.
// Threads: one at a time, holding no lock that a call of the program's may wait for.
namespace gpurec::sdk {

// Not under `gpurec run`, which has done so. Throws Failure.
void AttachBackends();

// Has them report the work launched so far, and waits for it for no longer than `patience`.
void SettleBackends(Duration patience) noexcept;

void DetachBackends() noexcept;

}  // namespace gpurec::sdk

// For the Python package, and no part of the C ABI: see gpurec_backend_share. Any thread may call.
extern "C" [[gnu::visibility("default")]] bool gpurec_backends_share() noexcept;
