#pragma once

#include "analysis/postmortem.h"
#include "report/json.h"

namespace gpurec::report {

// What `postmortem --json` prints.
Json PostmortemJson(const analysis::Postmortem& postmortem, const model::Catalog& catalog);

}  // namespace gpurec::report
