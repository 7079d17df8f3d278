#pragma once

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"

// The findings of this folder are about what the host did between its calls.
namespace gpurec::analysis {

// As TimeSpent::Sum, but its bucket is the largest at the line of the user's that has the most.
// Samples spread one line's time over many stacks.
Entry SumByLine(const TimeSpent& spent, Charge charge);

// "the GPU waited 10 times, for up to 150 ms, while " and `cause`. It has no id if `sum` is empty.
// A single wait that is as long as many steps is told however small its share.
Finding StallFinding(std::string_view id, const DeviceSummary& device, const Entry& sum,
                     std::string_view cause, std::string_view remedy);

}  // namespace gpurec::analysis
