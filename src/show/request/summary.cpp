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
    throw UsageError(
        "--by takes kernel, line, function, zone, op, module, step or request, and not " + word);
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
  const auto line =
      std::ranges::find_if(lines, [](auto& each) { return each.starts_with("GPU fault"); });
  if (line != lines.end()) fault->text = *line;
}

// So does which requests a step held, since the slowest is known only in the end.
void NameTheRequests(const Input& input, bool all, analysis::Summary& summary) {
  if (!summary.has_requests) return;
  const analysis::Step& slowest = summary.steps.slowest;
  analysis::RequestLog log(all ? Time::min() : slowest.host_start,
                           all ? Time::max() : slowest.host_end);
  input.Read(log);
  summary.requests = std::move(log.spans());
}

Json RowsJson(const analysis::Summary& summary, std::string_view by,
              const analysis::BreakdownOptions& breakdown) {
  if (by == "request") return RequestListJson(summary);
  return by == "step" ? StepListJson(summary) : BreakdownJson(summary, breakdown);
}

}  // namespace

std::string Summarize(const Input& input, SummaryRequest request) {
  if (request.idle && request.critical) throw UsageError("choose one of --idle and --critical");
  if ((request.idle || request.critical) && request.by.empty()) request.by = "line";
  const bool by_step = request.by == "step";
  const bool by_request = request.by == "request";
  if ((request.idle || request.critical) && (by_step || by_request)) {
    throw UsageError("--by step has each step's busy share; leave out --idle and --critical");
  }
  analysis::BreakdownOptions breakdown{.libraries = request.libraries, .shapes = request.shapes};
  if (request.idle) breakdown.weight = analysis::Weight::kIdle;
  if (request.critical) breakdown.weight = analysis::Weight::kCritical;
  if (!request.by.empty() && !by_step && !by_request) breakdown.by = GroupingFor(request.by);
  analysis::SummaryOptions options = input.SummaryOptions();
  if (by_step || by_request) options.max_steps = SIZE_MAX;
  analysis::Summarizer summarizer(options);
  const model::Catalog catalog = input.Read(summarizer);
  analysis::Summary summary = summarizer.Finish(catalog);
  NameTheFault(input, summary);
  NameTheRequests(input, by_step || by_request, summary);

  if (request.json) {
    Json json = SummaryJson(summary, catalog);
    if (!request.by.empty()) {
      json["by"] = request.by;
      json["rows"] = RowsJson(summary, request.by, breakdown);
    }
    return Dump(json, 2) + "\n";
  }
  if (request.by.empty()) return SummaryText(summary, catalog, request.limits);
  if (by_request) return RequestsText(summary, catalog, request.limits);
  return by_step ? StepsText(summary, catalog, request.limits)
                 : BreakdownText(summary, catalog, breakdown, request.limits);
}

}  // namespace gpurec::report
