#pragma once

#include <optional>
#include <vector>

#include "analysis/steps/steps.h"

// Which rank was slow in which step. Ranks that wait for each other have steps of one length, so
// what tells them apart is a step's *own time*: its length less its exposed communication.
namespace gpurec::analysis {

// The own time of one device's steps, in a bounded number of bins.
struct StepBins {
  static constexpr uint64_t kMaxBins = 64;

  struct Bin {
    Duration total{};
    uint64_t steps = 0;
  };

  static StepBins Of(const Steps& steps);

  // The mean for each bin of `wanted` steps, a power of two that is no less than `width`.
  std::vector<std::optional<Duration>> Means(uint64_t wanted) const;

  uint64_t width = 1;  // In steps; a power of two.
  std::vector<Bin> bins;
};

struct HeatMap {
  using Row = std::vector<std::optional<Duration>>;  // The mean own time in each column.

  uint64_t steps_per_column = 1;
  std::vector<Row> rows;
  std::vector<Duration> usual;  // The median of each column.
};

// One row for each of `devices`.
HeatMap MakeHeatMap(const std::vector<StepBins>& devices);

}  // namespace gpurec::analysis
