#pragma once

#include <array>

#include "analysis/ranks/ranks.h"

// The list of findings. Each is a file of this folder, and has no id if it has nothing to say.
namespace gpurec::analysis {

Finding LaunchBound(const DeviceSummary& device);
Finding DataLoading(const DeviceSummary& device);
Finding HostWork(const DeviceSummary& device);
Finding Synchronizing(const DeviceSummary& device);
Finding Copying(const DeviceSummary& device);
Finding SmallGrids(const DeviceSummary& device);
Finding Throttled(const DeviceSummary& device);
Finding OutlierSteps(const DeviceSummary& device);
Finding Allocating(const DeviceSummary& device);
Finding InDriver(const DeviceSummary& device);
Finding Scratch(const DeviceSummary& device);

constexpr std::array kChecksOfADevice{LaunchBound, DataLoading, HostWork,  Synchronizing,
                                      Copying,     SmallGrids,  Throttled, OutlierSteps,
                                      Allocating,  InDriver,    Scratch};

Finding ExposedComm(const DeviceSummary& device, const Ranks& ranks);
Finding Straggling(const DeviceSummary& device, const Ranks& ranks);

constexpr std::array kChecksAmongRanks{ExposedComm, Straggling};

// ---- What several of them judge by.

// Among fewer, no step stands out.
constexpr size_t kFewestSteps = 5;

// One call that took as long as many steps is a stall that someone saw, however long the run.
inline bool Stalled(const DeviceSummary& device, const Entry& calls) {
  constexpr Duration kShortestStall = std::chrono::milliseconds(10);
  constexpr int kStepsInAStall = 10;
  return device.steps.steady_count >= kFewestSteps && calls.longest >= kShortestStall &&
         calls.longest / kStepsInAStall >= device.steps.median;
}

}  // namespace gpurec::analysis
