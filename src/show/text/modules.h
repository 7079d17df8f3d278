#pragma once

#include "show/text/summary_page.h"

namespace gpurec::report {

// GPU time as a tree of modules, with repeated layers folded. False if the trace has no modules.
bool AddModuleTree(const analysis::Summary& summary, SummaryPage& page);

}  // namespace gpurec::report
