#pragma once

#include "base/units.h"

// What recording one thing adds to a program's time. The sampler plans with these, and reports
// estimate with them. docs/performance.md says where each was measured.
namespace gpurec::event::cost {

// On the GPU or on the launching thread, whichever holds the program back.
constexpr Duration kTimedOp{1100};

// On the launching thread only, so a GPU with work in its queue hides them.
constexpr Duration kUnsampledLaunch{900};
constexpr Duration kAllocation{500};
constexpr Duration kZone{30};

// Turning CUDA's kernel timing on and off again.
constexpr Duration kSample = std::chrono::microseconds(60);

}  // namespace gpurec::event::cost
