#pragma once

#include "read/model/rows.h"

namespace gpurec::analysis {

// A shorter delay is no stall, and a host that keeps a zone open for less has only been launching.
constexpr Duration kShortestStall = std::chrono::milliseconds(10);
constexpr Duration kShortestHold = std::chrono::milliseconds(1);

// One run of a zone on a stream that took far longer than such zones do.
struct LongRun {
  const model::Name* name = nullptr;
  const model::Path* frame = nullptr;
  const model::Path* nest = nullptr;
  Time start;
  Time end;
  Duration own{};   // Outside its inner zones, as are the next two.
  Duration held{};  // Open by the host.
  Duration usual{};
  uint32_t family = 0;

  Duration excess() const { return own - usual; }
};

}  // namespace gpurec::analysis
