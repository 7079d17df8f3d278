#pragma once

#include <functional>
#include <optional>
#include <string>

#include "trace/event/events.h"

namespace gpurec::nvml {

// Reads the state of the GPU with a given UUID, all but the time. Nothing if it is not there.
using ReadDevice = std::function<std::optional<event::DeviceSample>(const std::string& uuid)>;

// Starts NVIDIA's management library, which may take seconds. Empty if there is none.
ReadDevice OpenNvml();

}  // namespace gpurec::nvml
