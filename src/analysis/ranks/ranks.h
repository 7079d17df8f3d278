#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/timeline/device_timeline.h"
#include "read/model/catalog.h"

// How the ranks of one job wait for each other. A collective cannot end before the last rank has
// joined it, so the shortest of its kernels is all transfer, and the rest of each other is waiting.
namespace gpurec::analysis {

struct RankShare {
  const DeviceSummary* device = nullptr;
  Duration waiting{};
  Duration transfer{};
  Duration delay{};  // How long the others waited, in the mean, in the collectives it joined last.
  uint64_t times_last = 0;

  // To be added to its times, so that collectives end together with the first rank's. Ranks on one
  // host have the same.
  Duration clock_offset{};
  Duration clock_error{};  // The median distance between those ends, after the offset.
};

// The collectives of one name. The times are means over the ranks.
struct CollectiveTotals {
  const model::Name* name = nullptr;
  uint64_t count = 0;
  Duration waiting{};
  Duration transfer{};
};

struct Straggler {
  const DeviceSummary* device = nullptr;
  Duration cost{};
  Time start;  // The longest wait for it.
  Time end;
  Duration late_start{};          // Of its first steady step, against the mean of the others.
  std::optional<Excess> instead;  // What took it longer than the others, if anything stands out.
};

// Covers the steady state.
struct Ranks {
  uint32_t world_size = 0;  // 0 if unknown.
  std::vector<uint32_t> missing;
  uint64_t matched = 0;
  uint64_t stride = 1;            // The figures are scaled up from one collective in this many.
  uint64_t unmatched = 0;         // Of the first rank's collectives.
  std::vector<RankShare> shares;  // In the order of the devices.
  std::vector<CollectiveTotals> collectives;  // The most time first.
  std::optional<Straggler> straggler;

  // Null for a device that was in no collective.
  const RankShare* ShareOf(const DeviceSummary& device) const;
};

// The result points into `devices`. Devices of processes that have no rank are compared as well.
Ranks CompareRanks(std::span<const DeviceSummary> devices, const model::Catalog& catalog);

// "2-5, 7"
std::string FormatRanges(std::span<const uint32_t> sorted);

}  // namespace gpurec::analysis
