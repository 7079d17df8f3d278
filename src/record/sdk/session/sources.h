#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"
#include "record/sources/interface/setup.h"

// The sources in the program, as a session sees them.
// Threads: one at a time, holding no lock that a call of the program's may wait for.
namespace gpurec::sdk {

// With the recorder's settings. Not under `gpurec run`, which has done so. Throws Failure.
void StartSources();

// Has them report the work launched so far, and waits for it for no longer than `patience`.
void FlushSources(Duration patience) noexcept;

void StopSources() noexcept;

// What has the runtimes that start during a session load their backends.
sources::Variables SessionVariables();

// Notes each runtime that has started without its backend, and at the `end` each that may have.
void NoteMissedRuntimes(bool end) noexcept;

// What a session cannot record of what the recorder's settings ask for.
std::vector<std::string> SessionCaveats();

}  // namespace gpurec::sdk

// For the Python package, and no part of the C ABI. Any thread may call.
extern "C" {

// See Source::MakeWay.
[[gnu::visibility("default")]] bool gpurec_backends_share() noexcept;

// Tells each variable that has a runtime load its backend, if it starts during a session.
[[gnu::visibility("default")]] void gpurec_backends_offer(void (*tell)(const char* name,
                                                                       const char* value)) noexcept;

// Tells what SessionCaveats gives, unless the settings are a run's.
[[gnu::visibility("default")]] void gpurec_backends_caveats(
    void (*tell)(const char* text)) noexcept;

// See Source::Inherit. It does nothing under a run, which has seen the memory allocated.
[[gnu::visibility("default")]] void gpurec_backends_inherit(bool is_tensor, uint32_t gpu,
                                                            uint64_t address,
                                                            uint64_t bytes) noexcept;

// Tells each runtime that is in use, and has not loaded its backend.
[[gnu::visibility("default")]] void gpurec_backends_unseen(
    void (*tell)(const char* title)) noexcept;
}
