#include "show/json/predict.h"

#include "show/json/origin.h"
#include "show/json/summary.h"

namespace gpurec::report {
namespace {

Json ToJson(const analysis::DevicePrediction& row) {
  return WithDevice(*row.device, {{"steps", row.device->steps.steady_count},
                                  {"step_ns", row.measured.count()},
                                  {"replayed_ns", row.replayed.count()},
                                  {"predicted_ns", NsOrNull(row.predicted)}});
}

}  // namespace

Json PredictionJson(const analysis::Prediction& prediction) {
  Json json = ToJson(prediction.devices.front());
  json["devices"] = ArrayOf(prediction.devices, [](const auto& row) { return ToJson(row); });
  json["scaled"] = ArrayOf(prediction.scaled, [](const auto& row) { return NameJson(row.name); });
  json["notes"] = prediction.notes;
  return json;
}

}  // namespace gpurec::report
