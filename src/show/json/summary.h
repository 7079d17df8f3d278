#pragma once

#include "analysis/summary/summary.h"
#include "show/json/json.h"

namespace gpurec::report {

// The keys that say which row of "devices" is meant, followed by `more`.
Json WithDevice(const analysis::DeviceSummary& row, const Json& more);

// What `summary --json` prints.
Json SummaryJson(const analysis::Summary& summary, const model::Catalog& catalog);

// What `--by` adds to it, as "rows".
Json BreakdownJson(const analysis::Summary& summary, const analysis::BreakdownOptions& options);
Json StepListJson(const analysis::Summary& summary);
Json RequestListJson(const analysis::Summary& summary);

}  // namespace gpurec::report
