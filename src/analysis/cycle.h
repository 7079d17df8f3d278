#pragma once

#include <optional>
#include <span>

#include "analysis/work.h"

namespace gpurec::analysis {

// A series of operations that repeats. It is known by a pair of neighbours that comes once in each
// round, so that rounds may differ a little.
struct Cycle {
  const model::Name* anchor = nullptr;
  std::optional<const model::Name*> after;  // Needed only if the anchor comes more than once.
  size_t lead = 0;                          // Operations in a round before its anchor.
  size_t length = 0;                        // In a usual round.
  size_t first = 0;                         // Where the first round begins.

  // Whether a round begins at `index`.
  bool BeginsAt(std::span<const Work> work, size_t index) const {
    const size_t at = index + lead;
    return at < work.size() && work[at].account->name == anchor &&
           (!after || (at + 1 < work.size() && work[at + 1].account->name == *after));
  }
};

// The shortest cycle that accounts for most of `work`, which is in the order of its starts.
std::optional<Cycle> FindCycle(std::span<const Work> work);

}  // namespace gpurec::analysis
