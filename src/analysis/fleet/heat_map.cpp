#include "analysis/fleet/heat_map.h"

#include <algorithm>
#include <bit>

#include "analysis/order.h"

namespace gpurec::analysis {

StepBins StepBins::Of(const Steps& steps) {
  // Narrowed to some steps, they keep their numbers.
  const uint64_t last = std::max(steps.count, steps.list.empty() ? 0 : steps.list.back().number);
  StepBins made{.width = std::bit_ceil((last + kMaxBins - 1) / kMaxBins)};
  made.bins.resize((last + made.width - 1) / made.width);
  for (const Step& step : steps.list) {
    if (step.ops == 0) continue;  // Nothing says how long it waited.
    Bin& bin = made.bins.at((step.number - 1) / made.width);
    Accumulate(bin.total, std::max(step.length() - step.exposed_comm, Duration()));
    ++bin.steps;
  }
  return made;
}

std::vector<std::optional<Duration>> StepBins::Means(uint64_t wanted) const {
  const uint64_t each = wanted / width;
  std::vector<std::optional<Duration>> means;
  for (size_t first = 0; first < bins.size(); first += each) {
    Bin sum;
    for (size_t at = first; at < std::min(first + each, bins.size()); ++at) {
      Accumulate(sum.total, bins[at].total);
      sum.steps += bins[at].steps;
    }
    means.emplace_back();
    if (sum.steps > 0) means.back() = sum.total / static_cast<int64_t>(sum.steps);
  }
  return means;
}

HeatMap MakeHeatMap(const std::vector<StepBins>& devices) {
  HeatMap map;
  for (const StepBins& device : devices) {
    map.steps_per_column = std::max(map.steps_per_column, device.width);
  }
  size_t columns = 0;
  for (const StepBins& device : devices) {
    columns = std::max(columns, map.rows.emplace_back(device.Means(map.steps_per_column)).size());
  }
  for (HeatMap::Row& row : map.rows) row.resize(columns);
  for (size_t column = 0; column < columns; ++column) {
    std::vector<Duration> times;
    for (const HeatMap::Row& row : map.rows) {
      if (const std::optional<Duration> time = row[column]) times.push_back(*time);
    }
    map.usual.push_back(Median(std::move(times), true));
  }
  return map;
}

}  // namespace gpurec::analysis
