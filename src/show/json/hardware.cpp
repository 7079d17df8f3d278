#include "show/json/hardware.h"

namespace gpurec::report {

Json ReachJson(const analysis::Reach& reach) {
  Json json{{"flops", OrNull(reach.flops)},
            {"flops_per_s", OrNull(reach.flops_per_s)},
            {"share_of_peak", OrNull(reach.share_of_peak)},
            {"operand_bytes_per_s", OrNull(reach.operand_bytes_per_s)},
            {"occupancy", OrNull(reach.occupancy)},
            {"occupancy_limit", reach.occupancy ? Json(ToString(reach.occupancy_limit)) : Json()},
            {"waves", OrNull(reach.waves)}};
  for (size_t measure = 0; measure < analysis::kMeasures; ++measure) {
    const std::string name(analysis::kMeasureNames[measure]);
    const std::optional<analysis::Measured>& one = reach.measurements[measure];
    json[name] = one ? Json(one->value) : Json();
    json[name + "_error"] = one ? Json(one->error) : Json();
  }
  return json;
}

Json UtilizationJson(const analysis::Utilization& use) {
  Json json{{"flops_per_step", OrNull(use.flops_per_step)},
            {"flops_per_s", OrNull(use.flops_per_s)},
            {"flops_utilization", OrNull(use.flops_utilization)}};
  for (size_t measure = 0; measure < analysis::kMeasures; ++measure)
    json[std::string(analysis::kMeasureNames[measure])] = OrNull(use.means[measure]);
  return json;
}

Json FamiliesJson(const analysis::Summary& summary) {
  return ArrayOf(FamiliesOf(summary.kernels), [](const analysis::FamilyTotal& row) -> Json {
    return {{"name", ToString(row.family)}, {"count", row.count}, {"total_ns", row.total.count()}};
  });
}

}  // namespace gpurec::report
