#pragma once

#include <string_view>

#include "read/model/rows.h"

// The rows of the tables that no file holds. The analysis works them out from the others.
namespace gpurec::model {

// One part of a gap on a device.
struct IdlePart {
  const Device* device = nullptr;
  Id process = 0;  // Whose work ended the gap.
  Time start;
  Time end;
  std::string_view cause;
  Id call = 0;                 // That the host was in, or 0.
  Origin origin;               // Of that call, or else of the next.
  const Name* zone = nullptr;  // That the host was in between calls.
};

struct StepRow {
  const Device* device = nullptr;
  const Process* process = nullptr;
  uint64_t number = 0;
  std::string_view source;
  const Name* name = nullptr;  // Of the zone or the mark, or of what a sequence ends with.
  Time start;
  Time end;
  Duration busy{};
  uint64_t ops = 0;
  bool steady = false;
  uint32_t kind = 0;
  uint32_t request = 0;  // 0 if the steps are not known to be requests.
  std::string_view phase;
};

// What device counters say of one line, or of a function that has no lines. Stalls have a row for
// each reason.
struct CounterRow {
  std::string_view architecture;
  std::string_view counting;
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;
  std::optional<uint64_t> threads;
  std::optional<double> lane_use;
  std::optional<uint64_t> warp_instructions;
  std::string_view stall;
  std::optional<uint64_t> samples;
  std::string_view sampling;
};

}  // namespace gpurec::model
