#pragma once

#include <nvml.h>

#include <map>
#include <optional>
#include <vector>

#include "base/symbol.h"
#include "trace/event/events.h"

namespace gpurec::nvml {

// Asks what has gone wrong with one GPU. What the GPU or the driver cannot tell is left out.
// Ownership: borrows the open library. Its set of events lasts as long as the process.
// Threads: one at a time.
class Health {
 public:
  Health(void* library, nvmlDevice_t device);

  // Since the last call, with no time and no device. Those that are alike come as one.
  std::vector<event::DeviceEvent> Take(event::Throttle throttle, Time now);

 private:
  using Events = std::vector<event::DeviceEvent>;

  void TakeErrors(Events& events);
  void TakeRows(Events& events);
  void TakeThrottling(event::Throttle throttle, Time now, Events& events);

  nvmlDevice_t device_;
  nvmlEventSet_t set_ = nullptr;
  decltype(&nvmlEventSetWait_v2) wait_;
  decltype(&nvmlDeviceGetRemappedRows) get_rows_;
  Time rows_due_;
  std::optional<unsigned> rows_;
  std::map<event::Throttle, Time> last_throttled_;
};

}  // namespace gpurec::nvml
