#pragma once

#include "analysis/memory/memory.h"
#include "show/text/summary.h"

namespace gpurec::report {

std::string MemoryText(const analysis::MemoryReport& report, TextLimits limits);

}  // namespace gpurec::report
