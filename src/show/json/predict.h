#pragma once

#include "analysis/predict/predict.h"
#include "show/json/json.h"

namespace gpurec::report {

// What `predict --json` prints.
Json PredictionJson(const analysis::Prediction& prediction);

}  // namespace gpurec::report
