#pragma once

#include <span>
#include <vector>

#include "analysis/ranks/ranks.h"

namespace gpurec::analysis {

// What needs no other device to be seen. The results point to no device.
std::vector<Finding> Examine(const DeviceSummary& device);

// The worst of each kind of the devices' own findings, and those between ranks. The costliest
// first. The result points into `devices`.
std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks& ranks);

}  // namespace gpurec::analysis
