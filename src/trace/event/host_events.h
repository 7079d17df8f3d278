#pragma once

#include <cstdint>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/values.h"

// The events that say what the host's threads did between calls. events.h has the rules for them.
namespace gpurec::event {

enum class HostState : uint8_t {
  kUnknown = 0,
  kRunning = 1,
  kStarved = 2,    // It could have run, and had no core,
  kThrottled = 3,  // or its control group had used up its share of them.
  kGil = 4,
  kCollecting = 5,  // It collected garbage, or waited for the GIL while another thread did.
  kSleeping = 6,
  kLock = 7,  // It waited for another thread.
  kFile = 8,
  kSocket = 9,
  kProcess = 10,  // It waited for a child, or on a pipe.
  kBlocked = 11,  // On anything else.
};

// One look at a thread from outside.
struct HostSample {
  Time time;
  uint64_t length_ns = 0;  // How long before `time` it stands for. 0 if it only shows a place.
  uint32_t thread = 0;
  PathId stack{};
  uint32_t holder = 0;  // The thread that had the GIL that this one waited for.
  PathId holder_stack{};
  uint32_t dropped = 0;  // How many found no room since the last that did.
  HostState state{};
  uint8_t inherited = 0;  // The thread worked for another, which waited for it.

  using E = HostSample;
  static constexpr uint8_t kType = 58;
  using Stored = Fields<&E::time, &E::thread, &E::state, &E::stack, &E::length_ns, &E::holder,
                        &E::holder_stack, &E::inherited, &E::dropped>;
};

}  // namespace gpurec::event
