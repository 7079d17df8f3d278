#include "show/request/summary.h"

#include <algorithm>

#include "base/error.h"
#include "show/json/summary.h"
#include "show/text/postmortem.h"

namespace gpurec::report {
namespace {

analysis::Grouping GroupingFor(const std::string& word) {
  const auto* found = std::ranges::find(analysis::kGroupingNames, word);
  if (found == analysis::kGroupingNames.end()) {
    throw UsageError("--by takes kernel, line, function, zone, op, module or step, and not " +
                     word);
  }
  return static_cast<analysis::Grouping>(found - analysis::kGroupingNames.begin());
}

// Which kernel faulted takes a reading of its own, which few runs need.
void NameTheFault(const Input& input, analysis::Summary& summary) {
  const auto fault = std::ranges::find(summary.findings, "gpu_fault", &analysis::Finding::id);
  if (fault == summary.findings.end()) return;
  analysis::Examiner examiner;
  const model::Catalog catalog = input.Read(examiner);
  const std::vector<std::string> lines = Verdict(examiner.Finish(catalog));
  if (!lines.empty() && lines.front().starts_with("GPU fault")) fault->text = lines.front();
}

}  // namespace

std::string Summarize(const Input& input, SummaryRequest request) {
  if (request.idle && request.critical) throw UsageError("choose one of --idle and --critical");
  if ((request.idle || request.critical) && request.by.empty()) request.by = "line";
  if ((request.idle || request.critical) && request.by == "step") {
    throw UsageError("--by step has each step's busy share; leave out --idle and --critical");
  }
  const bool by_step = request.by == "step";
  analysis::BreakdownOptions breakdown{.libraries = request.libraries, .shapes = request.shapes};
  if (request.idle) breakdown.weight = analysis::Weight::kIdle;
  if (request.critical) breakdown.weight = analysis::Weight::kCritical;
  if (!request.by.empty() && !by_step) breakdown.by = GroupingFor(request.by);
  analysis::SummaryOptions options = input.SummaryOptions();
  if (by_step) options.max_steps = SIZE_MAX;
  analysis::Summarizer summarizer(options);
  const model::Catalog catalog = input.Read(summarizer);
  analysis::Summary summary = summarizer.Finish(catalog);
  NameTheFault(input, summary);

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
