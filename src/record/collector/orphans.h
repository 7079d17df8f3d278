#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec::collector {

// Looks after every run of this user under `parent` that has lost its collector, and returns the
// directories that are left. What their rings hold goes into their traces. Where a trace is gone it
// may only have been moved, and reading it would claim the rings; so they are removed only after a
// day, or once such rings hold back half of a run's budget. `tell` hears of each of those once, and
// again at its removal.
std::vector<std::string> RecoverOrphans(const std::string& parent,
                                        const std::function<void(std::string_view)>& tell = {});

}  // namespace gpurec::collector
