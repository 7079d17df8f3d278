#pragma once

#include "analysis/memory.h"
#include "report/summary_output.h"

namespace gpurec::report {

std::string MemoryText(const analysis::MemoryReport& report, TextLimits limits);

}  // namespace gpurec::report
