#pragma once

#include "analysis/memory.h"
#include "report/json.h"

namespace gpurec::report {

// What `memory --json` prints.
Json MemoryJson(const analysis::MemoryReport& report);

}  // namespace gpurec::report
