#pragma once

#include "base/units.h"
#include "trace/event/values.h"

namespace gpurec::recorder {

// One entry in a thread's stack of zones.
struct OpenZone {
  event::ZoneId id{};  // kNone if its begin found no room.
  event::SiteId site{};
  event::PathId path{};  // Worked out when something is first launched in it.
  uintptr_t nest = 0;    // 0 for the SDK's.
  Time ended;            // If it is over, and waits for a zone of another nest inside it.

  bool over() const { return ended != Time(); }
};

}  // namespace gpurec::recorder
