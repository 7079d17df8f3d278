#pragma once

#include "analysis/memory/memory.h"
#include "show/json/json.h"

namespace gpurec::report {

// What `memory --json` prints.
Json MemoryJson(const analysis::MemoryReport& report);

}  // namespace gpurec::report
