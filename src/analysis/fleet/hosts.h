#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "analysis/ranks/ranks.h"

// How the hosts of one job differ.
namespace gpurec::analysis {

struct SlowKernel {
  const model::Name* name = nullptr;
  Duration mean{};
  Duration usual{};   // The median of the hosts' means, on the same model of GPU.
  Duration excess{};  // What the difference comes to, on all the host's devices.
};

// Covers the steady state.
struct HostShare {
  std::string_view name;
  std::vector<uint32_t> ranks;  // Rising.
  Duration delay{};             // These two are sums of its ranks' RankShares.
  uint64_t times_last = 0;

  // How much longer its compute kernels took than the same ones usually do: 0.1 for a tenth.
  double slowdown = 0;
  bool slow = false;                // That is a twentieth or more, and stands out from the rest.
  std::vector<SlowKernel> kernels;  // Of a slow host: the few that make up most of it.
};

// The slow hosts come first, and then those that held the others up the longest. Devices whose host
// is unknown are left out. The result points into the catalog of `devices`.
std::vector<HostShare> CompareHosts(std::span<const DeviceSummary> devices, const Ranks& ranks);

}  // namespace gpurec::analysis
