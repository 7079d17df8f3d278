#pragma once

#include <string>

#include "analysis/summary/summary.h"

namespace gpurec::analysis {

// Why a step of one run cannot be held against a step of the other. Empty if it can: the program
// marked both, or the runs have as many, or they hold the same work.
std::string WhyStepsAreUnlike(const Summary& before, const Summary& after);

}  // namespace gpurec::analysis
