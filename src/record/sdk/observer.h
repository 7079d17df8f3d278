#pragma once

#include <atomic>

#include "record/sdk/boundary.h"

// Tells the program's observer, if it has one, what the SDK records.
namespace gpurec::sdk::observer {

// What it has functions for. A hint that needs no lock: each function below looks again.
struct Wants {
  std::atomic<bool> gpu_zones;
  std::atomic<bool> ranges;
  std::atomic<bool> points;  // Marks, steps or counters.
};
extern constinit Wants wants;

// The same hint for host zones is a bit of gpurec_switches, which their begin reads anyway.
constexpr unsigned kSwitchHostZones = 1U << 31;

// These are called under State::mutex.
bool IsPresent() noexcept;
unsigned Switches() noexcept;
void TellGpuZone(gpurec_observed_zone zone, event::SiteId site) noexcept;
void TellAlloc(const char* pool, const void* pointer, uint64_t bytes) noexcept;
void TellFree(const char* pool, const void* pointer) noexcept;

// These are called with no lock held.
void TellRangeBegin(gpurec_zone range, event::SiteId site) noexcept;
void TellRangeEnd(gpurec_zone range) noexcept;
void Tell(const event::Mark& mark) noexcept;
void Tell(const event::CounterValue& counter) noexcept;

// False if the observer was not told, and so is owed no end.
bool TellHostBegin(event::ZoneId zone, event::SiteId site) noexcept;

// Ends those of this thread's observed zones that `thread` no longer has open.
void TellHostEnds(recorder::ThreadRecorder& thread) noexcept;

}  // namespace gpurec::sdk::observer
