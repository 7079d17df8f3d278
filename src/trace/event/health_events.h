#pragma once

#include <array>
#include <cstdint>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/values.h"

// What a GPU says of its own health. events.h has the rules for it.
namespace gpurec::event {

enum class Ailment : uint8_t {
  kUnknown = 0,
  kXid = 1,           // The value is its number.
  kEccCorrected = 2,  // For these three it is how many.
  kEccUncorrected = 3,
  kRowsRemapped = 4,
  kRemapPending = 5,  // A row is replaced only once the GPU has been reset.
  kRemapFailed = 6,
  kLost = 7,
  kThrottledByPower = 8,  // These three tell that it has begun.
  kThrottledByHeat = 9,
  kThrottledByHardware = 10,
};

// It is about the whole device, whoever uses it.
struct DeviceEvent {
  Time time;
  uint64_t value = 0;
  DeviceId device{};
  Ailment kind{};

  using E = DeviceEvent;
  static constexpr uint8_t kType = 63;
  using Stored = Fields<&E::time, &E::device, &E::kind, &E::value>;
  static constexpr const char* kTable = "device_events";
  static constexpr std::array kColumns{"time_ns", "device_id", "kind", "value"};
};

}  // namespace gpurec::event
