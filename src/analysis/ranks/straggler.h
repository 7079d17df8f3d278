#pragma once

#include <span>
#include <vector>

#include "analysis/ranks/linked_sets.h"
#include "analysis/ranks/ranks.h"

// Finds the rank with which the waiting began.
//
// The members of a group do the same work in the same time. One that is late only because it waited
// in another group has spent as long in communication as they have, all its groups taken together.
// The one that began it has spent less, and less than the others in every group that it is in. So a
// wait needs no chain of meetings to be followed back, and a sample of them is enough.
namespace gpurec::analysis {

// What the meetings have shown. Ranks are indexes of Ranks::shares.
struct Acquaintance {
  explicit Acquaintance(size_t count)
      : jobs(count),
        pipelines(count),
        longest_wait(count),
        began_apart(count),
        meets_unseen(count),
        stretches(count) {}

  LinkedSets jobs;  // Ranks that wait for each other, however indirectly.
  LinkedSets pipelines;
  std::vector<std::vector<size_t>> groups;  // Each once, and none with two stages of a pipeline.
  std::vector<std::pair<Time, Time>> longest_wait;  // For each rank.
  std::vector<bool> began_apart;    // Its recording began with other collectives than a partner's.
  std::vector<bool> meets_unseen;   // It has a partner whose part was not read.
  std::vector<Duration> stretches;  // How long it and its peers were all recorded.
};

// Sets each share's `lead` and `delay`, and the straggler. `run_time` is that of the steady state.
void FindStraggler(Acquaintance& known, Duration run_time, Ranks& ranks);

}  // namespace gpurec::analysis
