#include "show/json/fleet.h"

#include "analysis/summary/health.h"
#include "show/json/origin.h"
#include "show/json/summary.h"

namespace gpurec::report {
namespace {

using analysis::Fleet;
using analysis::HeatMap;
using analysis::HostShare;
using analysis::RankShare;

// The keys that say which row of "devices" is meant, followed by `more`.
Json WithRank(const analysis::DeviceSummary& device, const Json& more) {
  Json json{{"rank", OrNull(device.rank)},
            {"device", OrdinalJson(device.device)},
            {"host", OrNull(HostOf(device))}};
  json.update(more);
  return json;
}

Json HostJson(const HostShare& host) {
  const auto kernel_json = [](const analysis::SlowKernel& kernel) -> Json {
    return {{"name", NameJson(kernel.name)},
            {"mean_ns", kernel.mean.count()},
            {"usual_ns", kernel.usual.count()},
            {"excess_ns", kernel.excess.count()}};
  };
  return {{"host", host.name},
          {"ranks", host.ranks},
          {"delay_ns", host.delay.count()},
          {"times_last", host.times_last},
          {"slowdown", host.slowdown},
          {"slow", host.slow},
          {"kernels", ArrayOf(host.kernels, kernel_json)}};
}

Json HeatJson(const Fleet& fleet) {
  const auto cell = [](std::optional<Duration> time) {
    return time ? Json(time->count()) : Json();
  };
  Json rows = Json::array();
  for (const HeatMap::Row& row : fleet.heat.rows) {
    rows.push_back(WithRank(fleet.summary.devices[rows.size()], {{"own_ns", ArrayOf(row, cell)}}));
  }
  return {{"steps_per_column", fleet.heat.steps_per_column},
          {"usual_ns", ArrayOf(fleet.heat.usual, cell)},
          {"rows", std::move(rows)}};
}

Json DamagedJson(const Fleet& fleet, std::span<const Unread> unread) {
  Json rows = ArrayOf(unread, [](const Unread& file) -> Json {
    return {{"path", file.path}, {"read", false}, {"text", file.why}};
  });
  for (const model::Run& run : fleet.catalog.runs) {
    if (const std::string why = analysis::WhyNotWhole(run); !why.empty()) {
      rows.push_back({{"path", run.path}, {"read", true}, {"text", why}});
    }
  }
  return rows;
}

}  // namespace

Json FleetJson(const Fleet& fleet, std::span<const Unread> unread) {
  Json json = SummaryJson(fleet.summary, fleet.catalog);
  json["complete"] = fleet.summary.complete && unread.empty();
  json["stragglers"] = ArrayOf(LateRanks(fleet), [](const RankShare& row) {
    return WithRank(*row.device, {{"delay_ns", row.delay.count()}, {"times_last", row.times_last}});
  });
  json["hosts"] = ArrayOf(fleet.hosts, HostJson);
  json["heat_map"] = HeatJson(fleet);
  json["damaged"] = DamagedJson(fleet, unread);
  return json;
}

}  // namespace gpurec::report
