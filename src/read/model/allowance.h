#pragma once

#include "base/units.h"

namespace gpurec::model {

// What a reading that must stay small may keep, over all its processes. Such a reading keeps no
// labels or device counters, and has one row for each kind of loss in a process.
struct Allowance {
  // For names, sites and paths. A process that finds it used up `lacks_definitions` from then on.
  size_t definition_bytes = 0;

  // Past it, a process that has many gives up on its oldest, which get no free.
  size_t live_allocations = 0;

  // Whether a zone on a stream holds up the reading until it is collected, which may be at the end.
  bool awaits_zones = true;

  // What the live processes hold at present.
  size_t held_definition_bytes = 0;
  size_t held_allocations = 0;
};

}  // namespace gpurec::model
