#pragma once

#include <string>
#include <vector>

#include "cli/watch/planner.h"

namespace gpurec::cli {

// The reasons for a plan, with what only a reading of its trace can add: what the host was doing,
// the requests that were held, and the verdict on a failure. Throws Error.
std::vector<analysis::Incident> Explain(const Plan& plan, const std::string& trace);

}  // namespace gpurec::cli
