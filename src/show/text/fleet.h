#pragma once

#include <span>
#include <string>

#include "analysis/fleet/digest.h"
#include "show/text/summary.h"

// What `gpurec fleet` prints: all that `summary` does, and how the ranks and hosts differ.
namespace gpurec::report {

// A file that gave nothing.
struct Unread {
  std::string path;
  std::string why;
};

// Those that others waited for, the worst first.
std::vector<analysis::RankShare> LateRanks(const analysis::Fleet& fleet);

const std::string& HostOf(const analysis::DeviceSummary& device);

std::string FleetText(const analysis::Fleet& fleet, std::span<const Unread> unread,
                      TextLimits limits);

}  // namespace gpurec::report
