#include "show/text/lead.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/process.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"

namespace gpurec::report {
namespace {

using analysis::DeviceSummary;
using analysis::Finding;
using analysis::Steps;
using analysis::Summary;

// As --from and --to take it.
std::string Since(Time start, Time time, bool round_up) {
  using std::chrono::microseconds;
  const Duration since = std::max(time - start, Duration());
  const int64_t count = (round_up ? ceil<microseconds>(since) : floor<microseconds>(since)).count();
  return fmt::format("{}.{:06}s", count / 1'000'000, count % 1'000'000);
}

std::string WhereStepsAreFrom(const Summary& summary, const SummaryPage& page) {
  const Steps& steps = summary.steps;
  if (steps.source != analysis::StepSource::kSequence) {
    return fmt::format(
        "from the {} {}", ToString(steps.source),
        steps.name != nullptr ? analysis::WithoutSerial(steps.name->text) : model::kNoName);
  }
  std::string text =
      IsOfZones(summary) ? "found from the repeating zones" : "found from the repeating kernels";
  if (steps.last_launch == nullptr) return text;
  if (steps.last_launch->in_graph) return text + "; each ends with a graph";
  text += "; each ends with " + page.Short(steps.last_launch->name);
  const std::string origin = DescribeOrigin(*steps.last_launch);
  return origin.empty() ? text : text + " at " + origin;
}

void AddSlowest(const Summary& summary, SummaryPage& page) {
  const Steps& steps = summary.steps;
  // A twentieth more is only noise.
  if (steps.slowest.length() <= steps.median + (steps.median / 20)) return;
  page.Paragraph("  ", fmt::format("the slowest is step {}{}, at {}{}{}", steps.slowest.number,
                                   steps.IsPrefill(steps.slowest) ? ", a prefill" : "",
                                   FormatDuration(steps.slowest.length()),
                                   steps.slowest_excess.empty() ? "" : ", because ",
                                   Describe(steps.slowest_excess)));
  const auto held =
      RequestsIn(analysis::HostStep::Of(steps.slowest, steps.source), summary.requests);
  if (!held.empty()) page.Paragraph("  ", HeldText(held));
  if (steps.slowest_excess.empty()) return;
  const analysis::Bucket& cause = *steps.slowest_excess.front().bucket;
  const bool in_a_call =
      cause.charge == analysis::Charge::kAllocating || cause.charge == analysis::Charge::kInDriver;
  if (in_a_call && cause.has_origin()) {
    page.Paragraph("  ", analysis::NameOfCall(cause) + " was called at " + DescribeOrigin(cause));
  }
}

std::string On(const DeviceSummary& device, const Summary& summary) {
  if (summary.devices.size() < 2) return "";
  const std::string name = NameAmong(summary.ranks, device);
  return " on " + (name.starts_with("device") ? "device " + DeviceName(device) : name);
}

std::string Where(const Finding& finding, const Summary& summary) {
  const std::string where = On(*finding.device, summary);
  return finding.devices > 1 && !where.empty()
             ? fmt::format("{}, the worst of {} devices", where, finding.devices)
             : where;
}

void AddEvidence(const Finding& finding, const Summary& summary, SummaryPage& page) {
  page.Paragraph("   ", finding.text);
  if (!finding.origin.empty())
    page.Paragraph("   origin: ", finding.origin + (finding.module != nullptr
                                                        ? ", module " + finding.module->folded->text
                                                        : ""));
  if (finding.kind != Finding::Kind::kEnding) {
    page.Line(fmt::format("   worst:  --from {} --to {}",
                          Since(summary.start, finding.start, false),
                          Since(summary.start, finding.end, true)));
  }
  page.Paragraph("   remedy: ", finding.remedy);
}

}  // namespace

std::string GoesFrom(std::string_view what, Duration before, Duration after) {
  const std::string change = FormatShare(std::chrono::abs(after - before), before);
  const bool is_visible = change != FormatPercent(0) && !change.starts_with('<');
  const std::string sign = after > before ? "+" : "-";
  return fmt::format("{} goes from {} to {} ({})", what, FormatDuration(before),
                     FormatDuration(after), is_visible ? sign + change : "no change");
}

std::string HeldText(std::span<const std::string_view> requests) {
  constexpr size_t kMostListed = 32;
  return fmt::format("it worked on {}: {}", Counted(requests.size(), "request"),
                     analysis::ListRequests(requests, kMostListed));
}

void AddTriggers(const Summary& summary, const model::Catalog& catalog, SummaryPage& page) {
  for (const model::Trigger& trigger : catalog.triggers) {
    page.Gap();
    page.Line(fmt::format("saved for {}, at {}", model::ToString(trigger.kind),
                          FormatUtc(trigger.start + catalog.epoch.value_or(Duration()))));
    for (const std::string& line : Split(trigger.text, '\n')) {
      const size_t indent = line.find_first_not_of(' ');
      if (indent != std::string::npos)
        page.Paragraph("   " + line.substr(0, indent), line.substr(indent));
    }
    if (!trigger.origin.empty()) page.Paragraph("   origin: ", trigger.origin);
    if (trigger.end == trigger.start) continue;
    page.Line(fmt::format("   when:   --from {} --to {}",
                          Since(summary.start, trigger.start, false),
                          Since(summary.start, trigger.end, true)));
  }
}

void AddEnding(const Summary& summary, const model::Catalog& catalog, SummaryPage& page) {
  bool is_told = false;
  for (const Finding& finding : summary.findings) {
    if (finding.kind != Finding::Kind::kEnding) continue;
    is_told = true;
    page.Gap();
    page.Line(finding.id + Where(finding, summary));
    AddEvidence(finding, summary, page);
  }
  const auto failed = std::ranges::find_if(catalog.runs, [](const model::Run& run) {
    return run.ending && run.ending->code.value_or(0) != 0;
  });
  if (!is_told && failed != catalog.runs.end()) {
    page.Line("to see how it ended: gpurec postmortem " + ShellWord(failed->path));
  }
}

void AddSteadyState(const Summary& summary, SummaryPage& page) {
  const Steps& steps = summary.steps;
  if (steps.count == 0) return;
  const DeviceSummary* device = LeadingDevice(summary);
  const bool knows_device = device != nullptr && summary.knows_idle && device->steps.count > 0;
  std::string line = "steady state: " + Counted(steps.steady_count, "step");
  line +=
      steps.steady_count == 1
          ? " of " + FormatDuration(steps.median)
          : fmt::format(", median {}, p99 {}{}", FormatDuration(steps.median),
                        FormatDuration(steps.p99), steps.sampled ? " (of a random sample)" : "");
  if (knows_device) {
    Duration busy{};
    Duration length{};
    for (const DeviceSummary& each : summary.devices) {
      Accumulate(busy, each.steady.times.busy);
      Accumulate(length, each.steady.Length());
    }
    line += ", GPU busy " + FormatShare(busy, length);
  }
  page.Gap();
  page.Line(line);
  page.Paragraph("  ", Counted(steps.count, "step") + " " + WhereStepsAreFrom(summary, page));
  if (steps.requests > 0) {
    page.Paragraph(
        "  ",
        fmt::format(
            "they are the tokens of {}, each a prefill{} and then decoding",
            Counted(steps.requests, "request"),
            steps.prefill_median ? " (median " + FormatDuration(*steps.prefill_median) + ")" : ""));
  }
  if (steps.micro_batches > 0) {
    page.Line(
        fmt::format("  each accumulates the gradients of {} micro-batches", steps.micro_batches));
  }
  if (knows_device && WhyNoReplay(*device).empty()) {
    const analysis::CriticalPath path = device->steady.Critical();
    page.Line(fmt::format("  the critical path{} is {} GPU work and {} host work",
                          On(*device, summary), FormatShare(path.work, path.total()),
                          FormatShare(path.host, path.total())));
  }
  AddSlowest(summary, page);
}

void AddFindings(const Summary& summary, SummaryPage& page) {
  if (summary.devices.empty()) return;
  size_t number = 0;
  for (const Finding& finding : summary.findings) {
    if (finding.kind == Finding::Kind::kEnding || finding.kind == Finding::Kind::kWarmUp) continue;
    const char* hedge = finding.kind == Finding::Kind::kEstimate ? "about " : "";
    std::string line = fmt::format("{} costs {}{}", finding.id,
                                   finding.kind == Finding::Kind::kHint ? "at most " : hedge,
                                   FormatDuration(finding.cost));
    if (summary.knows_idle) line += fmt::format(" ({:.0f}%)", 100 * finding.share);
    line += Where(finding, summary);
    if (finding.saving) {
      const Duration step = finding.device->steps.mean();
      line += "; if fixed, " +
              GoesFrom("the mean step", step, std::max(step - *finding.saving, Duration()));
    }
    page.Gap();
    page.Paragraph(fmt::format("{}. ", ++number), line);
    AddEvidence(finding, summary, page);
  }
  if (number > 0 && summary.knows_idle) return;
  page.Gap();
  if (!summary.knows_idle) {
    page.Line(
        fmt::format("idle time and {}findings are not shown, since {}", number > 0 ? "other " : "",
                    summary.mostly_set_aside ? "most of the GPU's times are false (see the notes)"
                                             : "--name leaves work out"));
  } else {
    page.Line(summary.findings.empty() ? "no findings" : "no findings in the steady state");
  }
}

void AddStartUp(const Summary& summary, SummaryPage& page) {
  const Steps& steps = summary.steps;
  if (summary.start_up && *summary.start_up > steps.median / 2) {
    page.Gap();
    page.Line(
        fmt::format("start-up took {}{}, and is left out of the steady state and its findings",
                    FormatDuration(*summary.start_up),
                    steps.warm_up > 0 ? " including " + Counted(steps.warm_up, "slow step") : ""));
  }
  for (const Finding& finding : summary.findings) {
    if (finding.kind != Finding::Kind::kWarmUp) continue;
    page.Line(fmt::format("{} costs {} of the start-up{}", finding.id, FormatDuration(finding.cost),
                          Where(finding, summary)));
    AddEvidence(finding, summary, page);
  }
}

}  // namespace gpurec::report
