#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/zones/cutter.h"
#include "analysis/zones/long_run.h"

namespace gpurec::analysis {

// Learns how long the zones on one device's streams usually take, and keeps the runs that may turn
// out to be far longer. Zones whose names differ only in a number, as layers do, are one family.
// Threads: one at a time.
class ZoneLengths {
 public:
  void Add(const StreamZone& zone, Duration own, Duration held);

  // Those that took a stall longer than the median of their family, and three times as long.
  std::vector<LongRun> LongRuns() const;

 private:
  struct Bin {
    uint64_t count = 0;
    Duration total{};
  };

  struct Family {
    uint64_t count = 0;
    std::map<int, Bin> bins;  // Eight to each doubling.

    Duration Median() const;
  };

  uint32_t FamilyOf(const model::Name* name);

  std::map<const model::Name*, uint32_t> by_name_;
  std::map<std::string, uint32_t> by_stem_;
  std::vector<Family> families_;
  std::vector<LongRun> runs_;
};

}  // namespace gpurec::analysis
