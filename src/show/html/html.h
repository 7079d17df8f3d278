#pragma once

#include <span>
#include <string>

#include "analysis/diff/diff.h"
#include "show/request/input.h"

// The one-file pages. Each part has a share of the size, and says what it left out to keep to it.
// web/report/types.d.ts gives the shape of their data. Failures throw Error.
namespace gpurec::report {

// Reads the traces twice, or four times if they have allocations.
std::string ReportPage(const Input& input);

// `inputs` are the two runs.
std::string DiffPage(std::span<const std::string> inputs, const analysis::Diff& diff,
                     const analysis::Compared& before, const analysis::Compared& after);

}  // namespace gpurec::report
