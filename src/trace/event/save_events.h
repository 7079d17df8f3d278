#pragma once

#include <cstdint>
#include <string_view>

#include "base/units.h"
#include "trace/event/fields.h"

// Why a window of a run was saved. events.h has the rules for it.
namespace gpurec::event {

// The gravest is last.
enum class TriggerKind : uint8_t {
  kUnknown = 0,
  kZone = 1,
  kSlowStep = 2,
  kCall = 3,
  kOutOfMemory = 4,
  kHang = 5,
  kFault = 6,
  kGpuError = 7,
};

// Among the run's own events, in the last chunk of a save.
struct Trigger {
  static constexpr size_t kMaxCount = 64;  // In one trace.

  Time start;
  Time end;
  uint64_t excess_ns = 0;  // How much too long a step or a zone took.
  uint64_t likeness = 0;   // The same for events of one cause at one line.
  TriggerKind kind{};
  std::string_view text;
  std::string_view cause;
  std::string_view origin;

  using E = Trigger;
  static constexpr uint8_t kType = 64;
  using Stored = Fields<&E::start, &E::end, &E::kind, &E::excess_ns, &E::likeness, &E::text,
                        &E::cause, &E::origin>;
};

}  // namespace gpurec::event
