#pragma once

#include "analysis/diff/diff.h"
#include "show/json/json.h"

namespace gpurec::report {

// What `diff --json` prints.
Json DiffJson(const analysis::Diff& diff);

}  // namespace gpurec::report
