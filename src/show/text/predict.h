#pragma once

#include <string>

#include "analysis/predict/predict.h"
#include "show/text/limits.h"

namespace gpurec::report {

// If nothing was `asked`, it lists what each of the summary's findings would save.
std::string PredictionText(const analysis::Prediction& prediction, const analysis::Summary& summary,
                           bool asked, TextLimits limits);

}  // namespace gpurec::report
