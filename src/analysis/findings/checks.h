#pragma once

#include <array>

#include "analysis/ranks/ranks.h"

// The list of findings. Each is a file in or below this folder, and has no id if it has nothing to
// say.
namespace gpurec::analysis {

struct Check {
  std::array<std::string_view, 2> ids;  // That its finding may have.
  Finding (*find)(const DeviceSummary& device) = nullptr;
  WhatIf mend;  // The run is replayed with it, for the finding's saving. It may be empty.
};

Check CheckLaunchBound();
Check CheckSlowLaunches();
Check CheckDataLoading();
Check CheckStepGap();
Check CheckHostWork();
Check CheckGarbageCollection();
Check CheckGil();
Check CheckFileIo();
Check CheckNetworkIo();
Check CheckHostWait();
Check CheckCompilation();
Check CheckCpu();
Check CheckSynchronizing();
Check CheckCopying();
Check CheckExposedCopies();
Check CheckDeviceCopies();
Check CheckSmallGrids();
Check CheckUnfused();
Check CheckPlainFp32();
Check CheckLayouts();
Check CheckBadFit();
Check CheckLowOccupancy();
Check CheckThrottled();
Check CheckOutlierSteps();
Check CheckAllocating();
Check CheckInDriver();
Check CheckScratch();
Check CheckSlowWarmUp();
Check CheckSlowZones();
Check CheckOpenZones();

constexpr std::array kChecksOfADevice{
    CheckLaunchBound,   CheckSlowLaunches,      CheckDataLoading,   CheckStepGap,
    CheckHostWork,      CheckGarbageCollection, CheckGil,           CheckFileIo,
    CheckNetworkIo,     CheckHostWait,          CheckCompilation,   CheckCpu,
    CheckSynchronizing, CheckCopying,           CheckExposedCopies, CheckDeviceCopies,
    CheckSmallGrids,    CheckThrottled,         CheckOutlierSteps,  CheckAllocating,
    CheckInDriver,      CheckScratch,           CheckSlowWarmUp,    CheckUnfused,
    CheckPlainFp32,     CheckLayouts,           CheckBadFit,        CheckLowOccupancy,
    CheckSlowZones,     CheckOpenZones};

// One more is left for the change that `predict` asks about.
static_assert(kChecksOfADevice.size() < Replayed::kMostChanges);

Finding ExposedComm(const DeviceSummary& device, const Ranks& ranks);
Finding Straggling(const DeviceSummary& device, const Ranks& ranks);
Finding SlowLinks(const DeviceSummary& device, const Ranks& ranks);
Finding PipelineBubble(const DeviceSummary& device, const Ranks& ranks);

constexpr std::array kChecksAmongRanks{ExposedComm, Straggling, SlowLinks, PipelineBubble};

// ---- What several of them judge by.

// A fault in one rank or link costs every rank of the job, so it is told sooner.
constexpr double kLeastShareAmongRanks = 0.02;

// The place whose communication took the longest. Empty if it has none.
Entry LargestComm(const DeviceSummary& device);

// Among fewer, no step stands out.
constexpr size_t kFewestSteps = 5;

// One wait that took as long as many steps is a stall that someone saw, however long the run.
inline bool Stalled(const DeviceSummary& device, Duration longest) {
  constexpr int kStepsInAStall = 10;
  return device.steps.steady_count >= kFewestSteps && longest >= kShortestStall &&
         longest / kStepsInAStall >= device.steps.median;
}

}  // namespace gpurec::analysis
