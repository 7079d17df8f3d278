#pragma once

#include <optional>
#include <span>

#include "analysis/timeline/work.h"

namespace gpurec::analysis {

// A series of operations that repeats. It is known by one of them that comes once in each
// round, so that rounds may differ a little.
struct Cycle {
  const model::Name* anchor = nullptr;
  std::optional<const model::Name*> after;  // Needed only if the anchor comes more than once.
  std::optional<Duration> pause;            // If set, the anchor is whatever follows so long a gap.
  size_t lead = 0;                          // Operations in a round before its anchor.
  size_t length = 0;                        // In a usual round.
  size_t first = 0;                         // Where the first round begins.

  // Whether a round begins at `index`, if the device has been idle since `idle_since`.
  bool BeginsAt(std::span<const Work> work, size_t index, Time idle_since) const {
    if (pause) return work[index].start - *pause >= idle_since;
    const size_t at = index + lead;
    return at < work.size() && work[at].bucket->name == anchor && !work[at].continues_replay &&
           (!after || (at + 1 < work.size() && work[at + 1].bucket->name == *after));
  }
};

// The shortest cycle that accounts for most of `work`, which is in the order of its starts.
std::optional<Cycle> FindCycle(std::span<const Work> work);

}  // namespace gpurec::analysis
