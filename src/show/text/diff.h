#pragma once

#include <string>

#include "analysis/diff/diff.h"
#include "show/text/summary.h"

namespace gpurec::report {

// "the median step": what the verdict is about.
std::string_view BasisOf(const analysis::Diff& diff);

std::string DiffText(const analysis::Diff& diff, TextLimits limits);
std::string DiffMarkdown(const analysis::Diff& diff, TextLimits limits);

// "slower: the median step went from 30.2 ms to 33.0 ms (+9.3%, p = 0.002)"
std::string VerdictLine(const analysis::Diff& diff);

}  // namespace gpurec::report
