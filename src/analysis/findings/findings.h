#pragma once

#include <span>
#include <vector>

#include "analysis/ranks/ranks.h"
#include "analysis/ranks/roll.h"

namespace gpurec::analysis {

// The change that mends each kind of finding. A timeline that `Examine` is to read is replayed with
// these first.
std::vector<WhatIf> Mendings();

// The change for the finding with this id. It is empty if there is none to replay, and nothing if
// no finding has that id.
std::optional<WhatIf> MendingOf(std::string_view id);

// Those that have a change.
std::vector<std::string> MendableIds();

// Why the device's replay cannot be trusted. Empty if it can.
std::string_view WhyNoReplay(const DeviceSummary& device);

// What a change wins in the steady state.
struct Gain {
  Duration time{};      // Negative for a loss.
  double slowdown = 1;  // Of the kernels, by the device's power limit. `time` allows for it.
};

// Of the timeline's change with that index. Its kernels take `compute`, at the clock of the run.
Gain GainOf(const DeviceSummary& device, size_t change, Duration compute);

// What needs no other device to be seen. The results point to no device.
std::vector<Finding> Examine(const DeviceSummary& device);

// The hang or the mismatch that the others follow from, if there is one.
std::optional<Finding> FindStandstill(std::span<const DeviceSummary> devices, const Roll& roll);

// The worst of each kind of the devices' own findings, and those between `ranks` if given. Of each
// kind, what would gain the most comes first. The result points into `devices`.
std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks* ranks);

}  // namespace gpurec::analysis
