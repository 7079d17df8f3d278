#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trace/event/events.h"

namespace gpurec::nvml {

// With no time and no device.
struct Reading {
  event::DeviceSample sample;
  std::vector<event::DeviceEvent> events;  // Since the last.
};

// Reads the state of the GPU with a given UUID. Nothing if it is not there.
using ReadDevice = std::function<std::optional<Reading>(const std::string& uuid, Time now)>;

// Starts NVIDIA's management library, which may take seconds. Empty if there is none.
ReadDevice OpenNvml();

}  // namespace gpurec::nvml
