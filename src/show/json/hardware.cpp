#include "show/json/hardware.h"

#include <fmt/format.h>

#include "base/number.h"

namespace gpurec::report {
namespace {

// More digits would show only the order in which a sum was made.
Json Rounded(std::optional<double> value) {
  return value ? OrNull(ParseNumber<double>(fmt::format("{:.7g}", *value))) : Json();
}

}  // namespace

Json ReachJson(const analysis::Reach& reach) {
  Json json{{"flops", OrNull(reach.flops)},
            {"flops_per_s", Rounded(reach.flops_per_s)},
            {"share_of_peak", Rounded(reach.share_of_peak)},
            {"operand_bytes_per_s", Rounded(reach.operand_bytes_per_s)},
            {"occupancy", Rounded(reach.occupancy)},
            {"occupancy_limit", reach.occupancy ? Json(ToString(reach.occupancy_limit)) : Json()},
            {"waves", Rounded(reach.waves)}};
  for (size_t measure = 0; measure < analysis::kMeasures; ++measure) {
    const std::string name(analysis::kMeasureNames[measure]);
    const std::optional<analysis::Measured>& one = reach.measurements[measure];
    json[name] = one ? Rounded(one->value) : Json();
    json[name + "_error"] = one ? Rounded(one->error) : Json();
  }
  return json;
}

Json UtilizationJson(const analysis::Utilization& use) {
  Json json{{"flops_per_step", OrNull(use.flops_per_step)},
            {"flops_per_s", Rounded(use.flops_per_s)},
            {"flops_utilization", Rounded(use.flops_utilization)}};
  for (size_t measure = 0; measure < analysis::kMeasures; ++measure)
    json[std::string(analysis::kMeasureNames[measure])] = Rounded(use.means[measure]);
  return json;
}

Json FamiliesJson(const analysis::Summary& summary) {
  return ArrayOf(FamiliesOf(summary.kernels), [](const analysis::FamilyTotal& row) -> Json {
    return {{"name", ToString(row.family)}, {"count", row.count}, {"total_ns", row.total.count()}};
  });
}

}  // namespace gpurec::report
