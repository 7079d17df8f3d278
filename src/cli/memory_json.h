#pragma once

#include "analysis/memory.h"
#include "cli/json.h"

namespace gpurec::cli {

// What `memory --json` prints.
Json MemoryJson(const analysis::MemoryReport& report);

}  // namespace gpurec::cli
