#pragma once

#include <optional>

#include "analysis/timeline/buckets.h"
#include "read/model/sample_rows.h"

namespace gpurec::analysis {

// What the samples of one device say of its clock being held down by power or heat.
struct Throttling {
  event::Throttle reasons{};
  Duration sampled{};
  Duration throttled{};
  double mhz_seconds = 0;  // While throttled.
  uint32_t peak_mhz = 0;
  uint32_t lowest_mhz = 0;  // While throttled, and when that was.
  Time lowest_start;
  Time lowest_end;
  std::optional<Time> last_sample;

  // Samples must come in order. Each speaks for the time since the one before.
  void Add(const model::DeviceSample& sample);

  double MeanMhz() const;

  // The share of the clock's cycles that were lost, against the fastest clock seen.
  double LostShare() const;
};

}  // namespace gpurec::analysis
