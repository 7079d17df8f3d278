#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/ranks/ranks.h"

namespace gpurec::analysis {

// What needs no other device to be seen. The results point to no device.
std::vector<Finding> Examine(const DeviceSummary& device);

// The worst of each kind of the devices' own findings, and those between ranks. The costliest
// first. The result points into `devices`.
std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks& ranks);

// "gemm", "idle in cudaStreamSynchronize".
std::string Describe(const Bucket& bucket);

// "gemm +1.20 ms, idle between launches +300 µs"
std::string Describe(std::span<const Excess> excess);

// "/src/train.py:42 in step, in zone forward". Empty if it has none.
std::string DescribeOrigin(const Bucket& bucket);

}  // namespace gpurec::analysis
