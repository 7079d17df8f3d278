#pragma once

#include "read/model/rows.h"
#include "trace/event/events.h"

namespace gpurec::model {

// The row of an event::Sample: its fields, with its times on the reading's clock, and with what its
// ids stand for.
template <event::Sample Event>
struct Sampled : Event {
  const Process* process = nullptr;  // Null if the collector took it.
  const Device* device = nullptr;
  const Name* name = nullptr;

  using Times = Event::Stored;  // Those of them that are times.
};

using DeviceSample = Sampled<event::DeviceSample>;
using DeviceEvent = Sampled<event::DeviceEvent>;

}  // namespace gpurec::model
