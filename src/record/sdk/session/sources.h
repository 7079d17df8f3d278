#pragma once

#include <string>
#include <vector>

#include "base/units.h"

// The sources in the program, as a session sees them.
// Threads: one at a time, holding no lock that a call of the program's may wait for.
namespace gpurec::sdk {

// Not under `gpurec run`, which has done so. Throws Failure.
void StartSources();

// Has them report the work launched so far, and waits for it for no longer than `patience`.
void FlushSources(Duration patience) noexcept;

void StopSources() noexcept;

// What a session's budget cannot do, for the runtimes that are loaded.
std::vector<std::string> CaveatsOfABudget();

}  // namespace gpurec::sdk

// For the Python package, and no part of the C ABI. Any thread may call.
extern "C" {

// See Source::MakeWay.
[[gnu::visibility("default")]] bool gpurec_backends_share() noexcept;

// Tells each variable that has a runtime load its backend, if it starts during a session.
[[gnu::visibility("default")]] void gpurec_backends_offer(void (*tell)(const char* name,
                                                                       const char* value)) noexcept;

// Tells what CaveatsOfABudget gives, unless a run has set the budget.
[[gnu::visibility("default")]] void gpurec_backends_budget_caveats(
    void (*tell)(const char* text)) noexcept;

// Tells each runtime that has been loaded, and has not loaded its backend.
[[gnu::visibility("default")]] void gpurec_backends_unseen(
    void (*tell)(const char* title)) noexcept;
}
