#pragma once

#include "analysis/postmortem/postmortem.h"
#include "show/json/json.h"

namespace gpurec::report {

// What `postmortem --json` prints.
Json PostmortemJson(const analysis::Postmortem& postmortem, const model::Catalog& catalog);

}  // namespace gpurec::report
