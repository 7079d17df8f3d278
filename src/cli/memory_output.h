#pragma once

#include "analysis/memory.h"
#include "cli/summary_output.h"

namespace gpurec::cli {

std::string MemoryText(const analysis::MemoryReport& report, TextLimits limits);

}  // namespace gpurec::cli
