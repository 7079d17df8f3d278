#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/ranks.h"

namespace gpurec::analysis {

// Something that costs a device a twentieth of its steady state or more, and what to do about it.
// Findings may overlap: the same time can have two causes.
struct Finding {
  std::string_view id;
  Duration cost{};
  double share = 0;    // Of the device's steady state.
  std::string text;    // The evidence.
  std::string origin;  // Empty if the trace does not say.
  std::string remedy;
  Time start;  // The worst case of it.
  Time end;
  const DeviceSummary* device = nullptr;  // Where it costs the most.
  size_t devices = 1;                     // How many have it.
};

// The costliest first. The result points into `devices`.
std::vector<Finding> Diagnose(std::span<const DeviceSummary> devices, const Ranks& ranks);

// "gemm", "idle in cudaStreamSynchronize".
std::string Describe(const Account& account);

// "gemm +1.20 ms, idle between launches +300 µs"
std::string Describe(std::span<const Excess> excess);

// "/src/train.py:42 in step, in zone forward". Empty if it has none.
std::string DescribeOrigin(const Account& account);

}  // namespace gpurec::analysis
