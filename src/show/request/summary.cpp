#include "show/request/summary.h"

#include <algorithm>

#include "base/error.h"
#include "show/json/summary.h"

namespace gpurec::report {
namespace {

analysis::Grouping GroupingFor(const std::string& word) {
  const auto* found = std::ranges::find(analysis::kGroupingNames, word);
  if (found == analysis::kGroupingNames.end()) {
    throw UsageError("--by takes kernel, line, function, zone, op or step, and not " + word);
  }
  return static_cast<analysis::Grouping>(found - analysis::kGroupingNames.begin());
}

}  // namespace

std::string Summarize(const Input& input, const SummaryRequest& request) {
  const bool by_step = request.by == "step";
  analysis::BreakdownOptions breakdown{.libraries = request.libraries, .shapes = request.shapes};
  if (!request.by.empty() && !by_step) breakdown.by = GroupingFor(request.by);
  analysis::SummaryOptions options = input.SummaryOptions();
  if (by_step) options.max_steps = SIZE_MAX;
  analysis::Summarizer summarizer(options);
  const model::Catalog catalog = input.Read(summarizer);
  const analysis::Summary summary = summarizer.Finish(catalog);

  if (request.json) {
    Json json = SummaryJson(summary, catalog);
    if (!request.by.empty()) {
      json["by"] = request.by;
      json["rows"] = by_step ? StepListJson(summary.steps) : BreakdownJson(summary, breakdown);
    }
    return Dump(json, 2) + "\n";
  }
  if (request.by.empty()) return SummaryText(summary, catalog, request.limits);
  return by_step ? StepsText(summary, catalog, request.limits)
                 : BreakdownText(summary, catalog, breakdown, request.limits);
}

}  // namespace gpurec::report
