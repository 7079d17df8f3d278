#pragma once

#include "read/files/capture/capture.h"
#include "read/files/capture/join/owners.h"
#include "read/files/capture/timebase.h"

namespace gpurec::imports {

// In `by_time`, the place of untimed work with no launch, and of memory that was already live.
constexpr Stamp kBeforeAll = INT64_MIN;
constexpr Keyed::Key kAtTheStart{kBeforeAll, 0};

// Joins calls to their operations, and the two ends of zones and allocations, and leaves every
// record in `capture.by_time`. Afterwards `link` numbers a launch or an allocation, and is 0 for
// work with no launch. An operation comes after its call even if it starts before it; returns the
// longest that one was held back for that.
Duration Join(Capture& capture, const Timebase& timebase, const Owners& owners,
              const std::function<void()>& on_record);

}  // namespace gpurec::imports
