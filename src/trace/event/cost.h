#pragma once

#include "base/units.h"

// What recording one thing adds to a program's time. The sampler plans with these, and reports
// estimate with them. docs/performance.md says where each was measured.
namespace gpurec::event::cost {

// On the GPU, for an operation that was launched by itself, and for a node of a graph.
constexpr Duration kTimedOp{1100};
constexpr Duration kTimedNode{250};

// On the launching thread only, so a GPU with work in its queue hides them.
struct Launch {
  Duration warm;  // In a tight loop.
  Duration cold;  // After kCoolingTime of the program's own code, which takes over the caches.
};
constexpr Launch kTimedLaunch{.warm = Duration(1200), .cold = Duration(4800)};
constexpr Launch kUnsampledLaunch{.warm = Duration(800), .cold = Duration(3600)};
constexpr Duration kCoolingTime = std::chrono::microseconds(30);
constexpr Duration kUnsampledNode{300};
constexpr Duration kAllocation{500};
constexpr Duration kZone{30};

// The launch of a graph takes this long with no tool. With one, it takes at most so much a node.
constexpr Duration kPlainReplay = std::chrono::microseconds(5);
constexpr Duration kMostForANode = std::chrono::microseconds(4);

// Turning CUDA's kernel timing on and off again.
constexpr Duration kSample = std::chrono::microseconds(25);

}  // namespace gpurec::event::cost
