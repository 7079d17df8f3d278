#pragma once

#include "analysis/summary/summary.h"
#include "show/json/json.h"

namespace gpurec::report {

Json ReachJson(const analysis::Reach& reach);
Json UtilizationJson(const analysis::Utilization& use);
Json FamiliesJson(const analysis::Summary& summary);

}  // namespace gpurec::report
