#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/summary/answers.h"
#include "base/quantity.h"
#include "base/text.h"
#include "read/model/enum_names.h"
#include "show/text/hardware/section.h"
#include "show/text/lead.h"
#include "show/text/modules.h"

namespace gpurec::report {
namespace {

using analysis::Grouping;
using analysis::Summary;
using analysis::Totals;
using Cells = SummaryPage::Cells;

std::string NumberOrBlank(const auto& number) { return number ? std::to_string(*number) : ""; }

Duration Mean(const Totals& row) { return row.total / static_cast<int64_t>(row.count); }

void AddRun(const model::Catalog& catalog, SummaryPage& page) {
  if (catalog.runs.size() != 1) {
    std::set<std::string_view> hosts;
    for (const model::Run& run : catalog.runs) hosts.insert(run.host);
    page.Line(Counted(catalog.runs.size(), "trace") +
              (hosts.contains("") ? "" : " from " + Counted(hosts.size(), "host")));
    return;
  }
  const model::Run& run = catalog.runs.front();
  std::string line = run.command.empty() ? run.path : page.Fit(run.command) + " on " + run.host;
  if (run.ending) line += " " + model::Describe(*run.ending);
  if (run.start && run.end) line += " after " + FormatDuration(*run.end - *run.start);
  page.Line(line);
}

void AddTotals(const char* title, const std::vector<Totals>& rows, SummaryPage& page) {
  page.Table({{"total"}, {"count"}, {"mean"}, {"longest"}, {title, kLeft}}, rows,
             [&](const Totals& row) -> Cells {
               return {FormatDuration(row.total), FormatCount(row.count), FormatDuration(Mean(row)),
                       FormatDuration(row.longest), page.Fit(row.name)};
             });
}

void AddHostZones(const Summary& summary, SummaryPage& page) {
  const char* title = "zone on the host";
  if (std::ranges::all_of(summary.host_zones,
                          [](auto& row) { return row.gpu_time == Duration(); })) {
    AddTotals(title, summary.host_zones, page);
    return;
  }
  page.Table({{"total"}, {"count"}, {"mean"}, {"on the GPU"}, {title, kLeft}}, summary.host_zones,
             [&](const Totals& row) -> Cells {
               return {FormatDuration(row.total), FormatCount(row.count), FormatDuration(Mean(row)),
                       FormatDuration(row.gpu_time), page.Fit(row.name)};
             });
}

// A part of a row whose origin is not simply the stack that launched it.
struct Indirect {
  Duration time;
  const char* word;
  const char* meaning;
};

std::array<Indirect, 4> IndirectParts(const analysis::Share& row) {
  return {{{row.from_forward, "backward", "the backward pass, counted at its forward line"},
           {row.inherited - row.from_forward, "inherited",
            "launched by another thread, such as autograd's, and counted at the line that waited "
            "for it"},
           {row.captured, "captured", "part of a graph, and counted at the line that captured it"},
           {row.uncertain, "uncertain",
            "part of a graph whose capture was not recorded, and counted at the line that replayed "
            "it"}}};
}

// "(inherited)", or "(40% inherited)" if not all of it is.
std::string HowKnown(const analysis::Share& row) {
  std::string words;
  for (const Indirect& part : IndirectParts(row)) {
    if (part.time == Duration::zero()) continue;
    words += fmt::format("{}{}{}", words.empty() ? "" : ", ",
                         part.time < row.total ? FormatShare(part.time, row.total) + " " : "",
                         part.word);
  }
  return words.empty() ? words : " (" + words + ")";
}

void ExplainHowKnown(const analysis::Share& all, SummaryPage& page) {
  for (const Indirect& part : IndirectParts(all)) {
    if (part.time > Duration::zero())
      page.Paragraph(fmt::format("  {}: ", part.word), part.meaning);
  }
}

void AddOrigins(const Summary& summary, SummaryPage& page) {
  const analysis::Share& known = summary.with_origin;
  if (known.count == 0 || IsOfZones(summary)) return;
  page.Gap();
  page.Line(fmt::format("{} of the GPU time has a known origin{}",
                        FormatShare(known.total, summary.all_work.total), HowKnown(known)));
  ExplainHowKnown(known, page);
}

std::string NameOf(const analysis::Share& row, Grouping by, const SummaryPage& page) {
  if (row.site == model::Site() && !row.name.empty()) return row.name;
  if (by == Grouping::kKernel) return page.Short(row.site.name);
  if (by == Grouping::kZone || by == Grouping::kOperator || by == Grouping::kModule) {
    return row.name.empty() ? "(none)" : page.Fit(row.name) + HowKnown(row);
  }
  if (row.name.empty()) return "(no stack)";
  model::Site site = row.site;
  const model::Name function{.text = site.function != nullptr ? page.Short(site.function) : ""};
  if (site.function != nullptr) site.function = &function;
  return page.FitEnd(model::Describe(site) + HowKnown(row));
}

std::string_view HowToGet(Grouping by, const Summary& summary) {
  constexpr analysis::Advice kAddZones{
      .general = "the trace has no zones; add zones of the SDK",
      .cuda = "the trace has no zones; add NVTX ranges, or zones of the SDK",
      .rocm = "the trace has no zones; add ROCTx ranges, or zones of the SDK"};
  switch (by) {
    case Grouping::kZone:
      return kAddZones.For(summary.devices.empty() ? nullptr : summary.devices.front().device);
    case Grouping::kOperator: return "the trace has no operators; record with --torch-ops";
    case Grouping::kModule:
      return "the trace has no modules; they are those of PyTorch, and need a recording with "
             "stacks, or torch.profiler with with_stack=True";
    case Grouping::kKernel: return "the trace has no named work";
    default:
      return "the trace has no stacks; record without --stacks none, or under torch.profiler with "
             "with_stack=True";
  }
}

void AddWaiting(const Summary& summary, const analysis::BreakdownOptions& options,
                SummaryPage& page) {
  const bool idle = options.weight == analysis::Weight::kIdle;
  const auto rows = BreakDown(summary, options);
  Duration all{};
  for (const analysis::DeviceSummary& device : summary.devices) {
    Accumulate(all, idle ? device.idle.total() : device.steady.Critical().total());
    if (idle && summary.narrowed) Accumulate(all, device.lead_in.Idle().total());
  }
  page.Table({{idle ? "GPU idle" : "critical"},
              {"share"},
              {idle ? "in steady state" : "GPU waits"},
              {std::string(analysis::kGroupingNames.at(static_cast<size_t>(options.by))), kLeft}},
             rows, [&](const analysis::Share& row) -> Cells {
               return {FormatDuration(row.total), FormatShare(row.total, all),
                       FormatDuration(idle ? row.steady : row.on_host),
                       NameOf(row, options.by, page)};
             });
  page.Gap();
  if (rows.empty()) {
    page.Line("no such time is known in this part of the trace");
    return;
  }
  page.Paragraph(
      "",
      std::string(
          idle ? "a row is where the host was while the GPU was idle"
               : "this is the steady state's critical path; a wait is counted where the host was") +
          "; a row in parentheses is a cause with no place in the program");
  ExplainHowKnown(summary.with_origin, page);
}

void AddBreakdown(const Summary& summary, const analysis::BreakdownOptions& options,
                  SummaryPage& page) {
  const Grouping by = options.by;
  if (by == Grouping::kModule && AddModuleTree(summary, page)) return;
  const auto rows = BreakDown(summary, options);
  const bool host = std::ranges::any_of(rows, [](const auto& row) { return row.host_count > 0; });
  std::vector<TextTable::Column> columns{{"on the GPU"}, {"share"}, {"count"}};
  if (by == Grouping::kZone) columns.push_back({"self"});
  if (host) columns.push_back({"on the host"});
  columns.push_back({std::string(analysis::kGroupingNames.at(static_cast<size_t>(by))), kLeft});
  const auto kernels = page.ShortNames(
      rows, [&](const auto& row) { return by == Grouping::kKernel ? row.site.name : nullptr; });
  page.Table(columns, rows, [&, at = kernels.begin()](const analysis::Share& row) mutable {
    Cells cells{FormatDuration(row.total), FormatShare(row.total, summary.all_work.total),
                FormatCount(row.count)};
    if (by == Grouping::kZone) cells.push_back(FormatDuration(row.self));
    if (host) cells.push_back(row.host_count > 0 ? FormatDuration(row.host_time) : "");
    cells.push_back(by == Grouping::kKernel ? *at++ : NameOf(row, by, page));
    return cells;
  });
  const std::span shown = std::span(rows).first(std::min(rows.size(), page.rows()));
  const auto names = [&](const SummaryPage& narrow) {
    if (by == Grouping::kKernel)
      return narrow.ShortNames(shown, [](auto& row) { return row.site.name; });
    Cells cells;
    for (const analysis::Share& row : shown) cells.push_back(NameOf(row, by, narrow));
    return cells;
  };
  AddReach(summary, shown, by, names, page);
  if (by == Grouping::kZone) AddTotals("zone on a stream", summary.gpu_zones, page);
  if (by == Grouping::kKernel && IsOfZones(summary)) {
    page.Gap();
    page.Line("the trace has zones and no kernels; see --by zone");
  } else if (rows.size() == 1 && rows[0].name.empty()) {
    page.Gap();
    page.Line(HowToGet(by, summary));
  } else if (by != Grouping::kKernel) {
    AddOrigins(summary, page);
  }
}

std::string RemarkOn(const analysis::Step& step, const analysis::Steps& steps,
                     std::span<const std::string_view> held) {
  std::string remark(PhaseName(steps, step));
  if (!held.empty()) {
    remark += (remark.empty() ? "for " : " for ") + analysis::ListRequests(held, 3);
  } else if (step.request > 0) {
    remark += fmt::format(" of request {}", step.request);
  }
  if (step.steady) return remark;
  const char* why = step.number == steps.count ? "wind-down" : "not wholly recorded";
  return remark + (remark.empty() ? "" : ", ") + (step.number <= steps.warm_up ? "warm-up" : why);
}

void AddStepList(const Summary& summary, SummaryPage& page) {
  if (summary.steps.count == 0) {
    page.Gap();
    page.Line(
        "no steps were found; mark them with gpurec.step() or GPUREC_STEP, or name a zone with "
        "--step-zone");
  }
  const auto requests = RequestsByStep(summary.steps, summary.requests);
  page.Table({{"step"},
              {"at"},
              {"length"},
              {"busy"},
              {IsOfZones(summary) ? "zones" : "operations"},
              {"", kLeft}},
             summary.steps.list,
             [&, held = requests.begin()](const analysis::Step& step) mutable -> Cells {
               return {std::to_string(step.number),
                       FormatDuration(std::max(step.start - summary.start, Duration())),
                       FormatDuration(step.length()),
                       step.ops > 0 ? FormatShare(step.busy, step.length()) : "",
                       FormatCount(step.ops),
                       RemarkOn(step, summary.steps, *held++)};
             });
}

void AddKernels(const Summary& summary, SummaryPage& page) {
  Duration all{};
  for (const Totals& row : summary.kernels) Accumulate(all, row.total);
  std::vector<TextTable::Column> columns{{"total"}, {"share"},   {"count"},
                                         {"mean"},  {"longest"}, {"kernel", kLeft}};
  if (summary.estimated) columns.insert(columns.begin() + 1, {"error"});
  const std::vector<std::string> names = page.ShortNames(summary.kernels, &Totals::name);
  page.Table(columns, summary.kernels, [&, at = names.begin()](const Totals& row) mutable {
    Cells cells{FormatDuration(row.total), FormatShare(row.total, all), FormatCount(row.count),
                FormatDuration(Mean(row)), FormatDuration(row.longest), *at++};
    if (row.work_class != analysis::WorkClass::kCompute) {
      cells.back().insert(0, fmt::format("[{}] ", ToString(row.work_class)));
    }
    if (summary.estimated) cells.insert(cells.begin() + 1, "±" + FormatShare(row.error, row.total));
    return cells;
  });
  page.Table({{"total"}, {"count"}, {"mean"}, {"kernel, in the whole run", kLeft}},
             summary.whole_run_kernels, [&](const Totals& row) -> Cells {
               return {FormatDuration(row.total), FormatCount(row.count), FormatDuration(Mean(row)),
                       page.Short(row.name)};
             });
}

void AddWork(const Summary& summary, SummaryPage& page) {
  AddKernels(summary, page);
  AddHardware(summary, page);
  page.Table(
      {{"total"}, {"count"}, {"bytes"}, {"rate"}, {"copy or fill", kLeft}}, summary.transfers,
      [&](const Totals& row) -> Cells {
        const double seconds = Seconds(row.total);
        const bool sized = row.bytes > 0 && seconds > 0;
        const double rate = sized ? std::min(static_cast<double>(row.bytes) / seconds, 1e18) : 0;
        return {FormatDuration(row.total), FormatCount(row.count),
                sized ? FormatBytes(row.bytes) : "",
                sized ? FormatBytes(static_cast<uint64_t>(rate)) + "/s" : "", page.Short(row.name)};
      });
  AddTotals("zone on a stream", summary.gpu_zones, page);
  AddHostZones(summary, page);
  AddTotals("call on the host", summary.calls, page);
  page.Table({{"state", kLeft}, {"count"}, {"work with no times", kLeft}}, summary.untimed,
             [&](const analysis::Untimed& row) -> Cells {
               return {std::string(model::ToString(row.state)), FormatCount(row.count),
                       page.Short(row.name)};
             });
}

// One traced process that ended well needs no table: the first line has said it all.
void AddProcesses(const Summary& summary, const model::Catalog& catalog, SummaryPage& page) {
  if (catalog.processes.size() + catalog.untraced.size() <= 1 &&
      (summary.complete || catalog.processes.empty())) {
    return;
  }
  // Other profilers do not say how a process ended.
  if (std::ranges::none_of(catalog.runs, [](auto& run) { return run.imported_from.empty(); }))
    return;
  std::vector<Cells> rows;
  rows.reserve(catalog.processes.size() + catalog.untraced.size());
  for (const model::Process& process : catalog.processes) {
    rows.push_back({NumberOrBlank(process.pid), NumberOrBlank(process.rank),
                    process.ending ? model::Describe(*process.ending) : "has not ended",
                    page.Fit(process.command)});
  }
  for (const model::UntracedProcess& process : catalog.untraced) {
    rows.push_back(
        {std::to_string(process.pid), "", "recorded nothing", page.Fit(process.command)});
  }
  page.Table({{"pid"}, {"rank"}, {"state", kLeft}, {"process", kLeft}}, rows, std::identity());
}

std::string WhyOverBudget(const analysis::RecorderCost& cost, double budget) {
  if (cost.raised > Duration::zero() && cost.unsampled_share <= budget) {
    return "an event for --save-when raised the budget for " + FormatDuration(cost.raised) +
           ", which is made up for over the next half a minute";
  }
  if (cost.unsampled_share <= std::min(cost.share / 2, budget))
    return "the run was too short to spread the cost of its first samples";
  if (!cost.setup) return "even launches and replays that are not timed cost that much";
  return "logging the calls alone takes " + FormatPercent(cost.unsampled_share) +
         ", as they come so fast; replay them as a graph, or pause the recording";
}

std::string CostLine(const analysis::RecorderCost& cost) {
  std::string line =
      fmt::format("recording cost {} {} ({})", cost.setup ? "a measured" : "an estimated",
                  FormatDuration(cost.time), FormatPercent(cost.share));
  if (cost.setup) line += " and " + FormatDuration(*cost.setup) + " to set up";
  if (!cost.budget) return line;
  const std::string budget = fmt::format("budget of {:g}%", 100 * *cost.budget);
  if (!cost.over_budget()) return line + ", against a " + budget;
  return line + ", so the " + budget + " was not met: " + WhyOverBudget(cost, *cost.budget);
}

// For the headline. Empty if it is not.
std::string OverBudget(const analysis::RecorderCost& cost) {
  if (!cost.over_budget()) return "";
  if (!cost.setup) return ", over budget at an estimated " + FormatPercent(cost.share);
  const bool by_logging = cost.unsampled_share > cost.share / 2;
  return ", over budget at " + FormatPercent(cost.share) +
         (by_logging ? " (logging alone takes " + FormatPercent(cost.unsampled_share) + ")" : "");
}

bool IsReckoned(const Summary& summary) {
  return std::ranges::any_of(summary.devices,
                             [](const auto& row) { return row.busy_error.has_value(); });
}

// Empty unless the busy time is an estimate.
std::string BusyError(const Summary& summary, Duration spans) {
  Duration error{};
  for (const auto& row : summary.devices) Accumulate(error, row.busy_error.value_or(Duration()));
  return IsReckoned(summary) ? " ±" + FormatShare(std::min(error, spans), spans) : "";
}

void AddCaveats(const Summary& summary, SummaryPage& page) {
  std::vector<std::string> lines;
  if (summary.recorder_cost) lines.push_back(CostLine(*summary.recorder_cost));
  if (summary.unsampled > 0 && summary.kernels.empty()) {
    lines.emplace_back(
        "no kernel was timed; for times, record without --counters sass or --overhead");
  }
  for (const analysis::LossTotal& loss : summary.losses) {
    const model::LossText text = model::Explain(loss.kind);
    lines.push_back(
        fmt::format("lost: {} of {}: {}", FormatCount(loss.count), text.what, text.explanation));
  }
  for (const std::string& note : summary.notes) {
    if (note != summary.why_empty) lines.push_back("note: " + note);
  }
  if (!lines.empty()) page.Gap();
  for (const std::string& line : lines) page.Line(line);
}

void AddWholeRun(const Summary& summary, std::string_view lead, SummaryPage& page) {
  page.Line(std::string(lead) + Headline(summary));
  if (summary.kept_from) {
    page.Line("the trace keeps only what came after its first " +
              FormatDuration(std::max(*summary.kept_from - summary.start, Duration())));
  }
  if (std::ranges::any_of(summary.devices, &analysis::DeviceSummary::of_zones)) {
    page.Line(fmt::format(
        "{}, so busy means inside a zone on a stream, and idle outside any",
        IsOfZones(summary) ? "no backend recorded the GPU's work" : "some GPUs have only zones"));
  }
  if (IsReckoned(summary)) {
    page.Line(
        "every launch is counted; the GPU's times are estimates, from samples and timestamps on "
        "the streams");
  } else if (summary.estimated) {
    page.Line("the totals of kernels, copies and fills are estimates, scaled up from samples");
  }
}

SummaryPage StartPage(const Summary& summary, const model::Catalog& catalog, TextLimits limits) {
  SummaryPage page(limits);
  AddRun(catalog, page);
  AddWholeRun(summary, "", page);
  return page;
}

// For the headline. Where zones on streams are the GPU's work, it has begun with those.
std::string OtherZones(const Summary& summary) {
  const bool of_zones = IsOfZones(summary);
  uint64_t zones = 0;
  for (const Totals& row : summary.host_zones) zones += row.count;
  if (!of_zones) {
    for (const Totals& row : summary.gpu_zones) zones += row.count;
  }
  return zones > 0 ? ", " + Counted(zones, of_zones ? "host zone" : "zone") : "";
}

}  // namespace

std::string Headline(const Summary& summary) {
  if (!summary.why_empty.empty()) return "no GPU work: " + summary.why_empty;
  const bool of_zones = IsOfZones(summary);
  uint64_t kernels = 0;
  Duration longest{};
  Duration spans{};
  Duration busy{};
  for (const analysis::DeviceSummary& row : summary.devices) {
    kernels += of_zones ? row.zones : row.kernels;
    longest = std::max(longest, row.span);
    Accumulate(spans, row.span - row.untimed);
    Accumulate(busy, row.times.busy);
  }
  const bool only_samples = summary.unsampled > 0 && !IsReckoned(summary);
  std::string line =
      Counted(kernels, of_zones ? "stream zone" : "kernel") + (only_samples ? " timed" : "");
  if (longest > Duration::zero()) {
    line += " in " + FormatDuration(longest);
    const bool exact = std::ranges::all_of(summary.devices, &analysis::DeviceSummary::exact);
    if (!summary.mostly_set_aside) {
      line += (exact ? ", GPU busy " : ", GPU busy at least ") + FormatShare(busy, spans) +
              BusyError(summary, spans);
    }
  }
  if (only_samples) {
    line += ", " + Counted(summary.unsampled, "launch", "launches") + " not sampled";
  }
  if (summary.recorder_cost) line += OverBudget(*summary.recorder_cost);
  line += OtherZones(summary);
  for (const model::OpState state : {model::OpState::kUnfinished, model::OpState::kUntimed}) {
    uint64_t count = 0;
    for (const analysis::Untimed& row : summary.untimed) {
      count += row.state == state ? row.count : 0;
    }
    if (count > 0) line += fmt::format(", {} {}", FormatCount(count), model::ToString(state));
  }
  return line + ", " + summary.wholeness;
}

std::string SummaryText(const Summary& summary, const model::Catalog& catalog, TextLimits limits) {
  SummaryPage page(limits);
  AddRun(catalog, page);
  AddTriggers(summary, catalog, page);
  AddEnding(summary, catalog, page);
  const bool has_steps = summary.steps.count > 0;
  if (!has_steps) AddWholeRun(summary, "", page);
  AddSteadyState(summary, page);
  AddFindings(summary, page);
  AddStartUp(summary, page);
  if (has_steps) {
    page.Gap();
    AddWholeRun(summary, "whole run: ", page);
  }
  AddDevices(summary, page);
  AddRanks(summary, page);
  AddWork(summary, page);
  AddOrigins(summary, page);
  AddProcesses(summary, catalog, page);
  AddCaveats(summary, page);
  return page.text();
}

std::string BreakdownText(const Summary& summary, const model::Catalog& catalog,
                          const analysis::BreakdownOptions& options, TextLimits limits) {
  SummaryPage page = StartPage(summary, catalog, limits);
  (options.weight == analysis::Weight::kWork ? AddBreakdown : AddWaiting)(summary, options, page);
  AddCaveats(summary, page);
  return page.text();
}

std::string RequestsText(const Summary& summary, const model::Catalog& catalog, TextLimits limits) {
  SummaryPage page = StartPage(summary, catalog, limits);
  if (summary.requests.empty()) {
    page.Gap();
    page.Line(
        "no zone has a request; give it one with gpurec.zone(name, request=id), or "
        "gpurec_zone_request");
  }
  page.Table({{"at"}, {"length"}, {"steps"}, {"slowest step"}, {"at step"}, {"request", kLeft}},
             ByRequest(summary.steps, summary.requests),
             [&](const analysis::RequestTotal& row) -> Cells {
               return {FormatDuration(std::max(row.start - summary.start, Duration())),
                       row.end != Time::max() ? FormatDuration(row.end - row.start) : "open",
                       FormatCount(row.steps),
                       row.slowest != nullptr ? FormatDuration(row.slowest->length()) : "",
                       row.slowest != nullptr ? std::to_string(row.slowest->number) : "",
                       page.Fit(row.name)};
             });
  AddCaveats(summary, page);
  return page.text();
}

std::string StepsText(const Summary& summary, const model::Catalog& catalog, TextLimits limits) {
  SummaryPage page = StartPage(summary, catalog, limits);
  AddSteadyState(summary, page);
  AddStartUp(summary, page);
  AddStepList(summary, page);
  AddCaveats(summary, page);
  return page.text();
}

}  // namespace gpurec::report
