// What a Summarizer does for a run that is under way.

#include "analysis/summary/summary.h"

namespace gpurec::analysis {

// Every timeline may hold something that only needed time to pass.
void Summarizer::SettleNow(Time time) {
  for (auto& [key, each] : timelines_) each.timeline.SettleNow(time);
  for (Host* host : hosts_with_timelines_) host->timeline->SettleNow(time);
  unsettled_timelines_.clear();
  unsettled_hosts_.clear();
  ReleaseTimelines();
}

std::vector<DeviceSummary> Summarizer::DevicesSoFar() const {
  std::vector<DeviceSummary> rows;
  for (const auto& [key, each] : timelines_) {
    DeviceSummary& row = rows.emplace_back(each.timeline.SoFar());
    row.device = each.device;
    row.rank = each.process->rank;
  }
  return rows;
}

std::vector<std::pair<const model::Process*, Duration>> Summarizer::CostsSoFar() const {
  const DeviceSummary any{.span = std::chrono::seconds(1)};  // Only the shares depend on it.
  std::vector<std::pair<const model::Process*, Duration>> costs;
  for (const auto& [id, host] : hosts_) {
    if (const auto cost = EstimateCost(*host.process, host.recorded, &any))
      costs.emplace_back(host.process, cost->time);
  }
  return costs;
}

}  // namespace gpurec::analysis
