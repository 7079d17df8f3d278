#pragma once

#include <span>
#include <string>

#include "analysis/diff.h"
#include "cli/input.h"

// The one-file pages. Each part has a share of the size, and says what it left out to keep to it.
// web/report/types.d.ts gives the shape of their data. Failures throw Error.
namespace gpurec::cli {

// Reads the traces twice, or four times if they have allocations.
std::string ReportPage(Input& input);

// For `diff --html`: writes the file, and says so. `inputs` are the two runs.
void WriteDiffPage(const std::string& path, std::span<const std::string> inputs,
                   const analysis::Diff& diff, const analysis::Compared& before,
                   const analysis::Compared& after);

}  // namespace gpurec::cli
