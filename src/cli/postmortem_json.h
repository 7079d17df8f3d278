#pragma once

#include "analysis/postmortem.h"
#include "cli/json.h"

namespace gpurec::cli {

// What `postmortem --json` prints.
Json PostmortemJson(const analysis::Postmortem& postmortem, const model::Catalog& catalog);

}  // namespace gpurec::cli
