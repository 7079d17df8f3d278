#include "analysis/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/diff/likeness.h"
#include "analysis/diff/significance.h"
#include "analysis/order.h"
#include "base/error.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

// Less than this is no change, however sure. With no test nothing says how noisy a figure is.
constexpr double kLeastTestedChange = 0.01;
constexpr double kLeastUntestedChange = 0.05;

using Side = Amount Both<Amount>::*;
using Changes = NamedRows<Change>;

double PerStep(uint64_t steps) { return steps > 0 ? 1 / static_cast<double>(steps) : 0; }

// Its devices' figures are then those of the timed work alone.
bool HasOnlySamples(const Summary& summary) {
  return summary.estimated && std::ranges::none_of(summary.devices, [](const DeviceSummary& row) {
           return row.busy_error.has_value();
         });
}

bool HasZoneWork(const Summary& summary) {
  return std::ranges::any_of(summary.devices, &DeviceSummary::of_zones);
}

RunFigures FiguresOf(const Compared& run) {
  const Steps& steps = run.summary.steps;
  RunFigures figures{.source = steps.source,
                     .steps = steps.steady_count,
                     .median = steps.median,
                     .p99 = steps.p99,
                     .lengths = steps.SteadyLengths(false),
                     .prefills = steps.SteadyLengths(true)};
  for (const DeviceSummary& device : run.summary.devices) {
    figures.span = std::max(figures.span, device.span);
  }
  if (figures.span == Duration::zero() && !steps.list.empty()) {
    figures.span = steps.list.back().end - steps.list.front().start;
  }
  if (figures.lengths.empty() && steps.count > 0) figures.lengths = {steps.median};
  if (steps.count > 0) figures.median = Percentile(figures.lengths, 50);
  if (figures.span == Duration::zero()) {
    throw Error(fmt::format("{} has no timed GPU work and no steps to compare; see: gpurec summary",
                            run.catalog.runs.front().path));
  }
  for (const Finding& finding : run.summary.findings) figures.findings.emplace_back(finding.id);
  return figures;
}

void Judge(const Both<std::vector<Duration>>& lengths, Diff& diff) {
  const auto& [before, after] = lengths;
  diff.compared = {Percentile(before, 50), Percentile(after, 50)};
  diff.change =
      std::chrono::duration<double, std::nano>(diff.compared.after - diff.compared.before) /
      std::max(diff.compared.before, Duration(1));
  diff.tested = CanBeSignificant(before.size(), after.size());
  diff.p_slower = diff.tested ? RankTest(before, after) : 1;
  diff.p_faster = diff.tested ? RankTest(after, before) : 1;
  const double least = diff.tested ? kLeastTestedChange : kLeastUntestedChange;
  diff.verdict = diff.RoseAbove(least) ? Verdict::kSlower : Verdict::kSame;
  if (diff.change < -least && (!diff.tested || diff.p_faster < kSignificance)) {
    diff.verdict = Verdict::kFaster;
  }
}

// Of requests, decoding decides unless the prefills have slowed by more.
void Judge(Diff& diff) {
  const auto& [before, after] = diff.runs;
  if (!diff.by_steps) {
    Judge({{before.span}, {after.span}}, diff);
    return;
  }
  Diff prefills;
  if (!before.prefills.empty() && !after.prefills.empty()) {
    Judge({before.prefills, after.prefills}, prefills);
  }
  Judge({before.lengths, after.lengths}, diff);
  diff.of_prefills = prefills.verdict == Verdict::kSlower &&
                     (diff.verdict != Verdict::kSlower || prefills.change > diff.change);
  if (diff.of_prefills) Judge({before.prefills, after.prefills}, diff);
}

void AddBreakdown(const Summary& summary, Grouping by, Side side, Changes& changes) {
  for (const Share& row : Group(summary.work.entries, summary.host_zones, {by})) {
    changes.At(row.name).*
        side = {.count = row.count > 0 ? row.count : row.host_count,
                .total = row.total,
                .host_total = row.host_time,
                .step_host_total = Scaled(row.host_time, PerStep(summary.steps.count))};
  }
  const auto add_steps = [&](const TimeSpent& spent, uint64_t steps) {
    for (const Share& row : Group(spent.entries, {}, {by})) {
      Amount& amount = changes.At(row.name).*side;
      amount.step_count += static_cast<double>(row.count) * PerStep(steps);
      Accumulate(amount.step_total, Scaled(row.total, PerStep(steps)));
    }
  };
  // A sample need not be a whole step.
  if (HasOnlySamples(summary) ||
      (summary.estimated && summary.steps.source > StepSource::kSequence)) {
    add_steps(summary.work, summary.steps.count);
    return;
  }
  for (const DeviceSummary& device : summary.devices) {
    add_steps(device.steady, device.steps.timed_count);
  }
}

std::vector<Change> ChangesBy(Grouping by, const Summary& before, const Summary& after,
                              const Diff& diff) {
  Changes changes;
  AddBreakdown(before, by, &Change::before, changes);
  AddBreakdown(after, by, &Change::after, changes);
  std::vector<Change> rows = std::move(changes).Take();
  if (rows.size() == 1 && rows[0].name.empty()) return {};
  SortLargestFirst(rows, [&](const Change& row) {
    return std::pair(
        std::max(std::chrono::abs(diff.GpuTime(row.after) - diff.GpuTime(row.before)),
                 std::chrono::abs(diff.HostTime(row.after) - diff.HostTime(row.before))),
        ByName{row.name});
  });
  return rows;
}

std::vector<Change> Overview(const Summary& before, const Summary& after) {
  if (HasOnlySamples(before) || HasOnlySamples(after) ||
      ((before.estimated || after.estimated) &&
       (before.steps.count == 0 || after.steps.count == 0))) {
    const auto amount_of = [](const Summary& summary) {
      const Duration total = summary.work.Sum(Charge::kKernel).total;
      return Amount{.total = total, .step_total = Scaled(total, PerStep(summary.steps.count))};
    };
    return {{{amount_of(before), amount_of(after)}, "kernels"}};
  }
  std::vector<Change> rows;
  const auto add = [&](std::string_view name, const auto& measure) {
    Change& row = rows.emplace_back(Change{.name = std::string(name)});
    for (const auto& [summary, amount] : {std::pair(&before, &row.before), {&after, &row.after}}) {
      for (const DeviceSummary& device : summary->devices) {
        Accumulate(amount->total, measure(device.whole));
        Accumulate(amount->step_total,
                   Scaled(measure(device.steady), PerStep(device.steps.timed_count)));
      }
    }
  };
  add("kernels", [](const TimeSpent& part) { return part.Sum(Charge::kKernel).total; });
  if (HasZoneWork(before) || HasZoneWork(after))
    add("zones", [](const TimeSpent& part) { return part.Sum(Charge::kZone).total; });
  add("busy", [](const TimeSpent& part) { return part.times.busy; });
  add("exposed_comm", [](const TimeSpent& part) { return part.times.exposed_comm(); });
  if (!before.knows_idle || !after.knows_idle) return rows;
  for (const IdleCause& cause : kIdleCauses) {
    add(fmt::format("idle_{}", cause.name),
        [&](const TimeSpent& part) { return part.Idle().*cause.time; });
  }
  return rows;
}

std::vector<PeakChange> Peaks(const model::Catalog& before, const model::Catalog& after) {
  std::map<std::string, PeakChange> by_name;
  const auto add = [&](const model::Catalog& catalog, auto side) {
    for (const model::Pool& pool : catalog.pools) {
      if (pool.peak_bytes == 0) continue;
      std::optional<uint64_t>& peak = by_name[pool.name != nullptr ? pool.name->text : ""].*side;
      peak = std::max(peak.value_or(0), pool.peak_bytes);
    }
  };
  add(before, &PeakChange::before);
  add(after, &PeakChange::after);
  std::vector<PeakChange> rows;
  for (auto& [name, row] : by_name) {
    row.pool = name;
    rows.push_back(std::move(row));
  }
  return rows;
}

void AddNotes(const Summary& before, const Summary& after, Diff& diff) {
  std::vector<std::string>& notes = diff.notes;
  if (diff.by_steps && !diff.tested) {
    notes.push_back(fmt::format("{} against {} are too few to tell a change from noise",
                                Counted(diff.runs.before.steps, "step"), diff.runs.after.steps));
  }
  const auto rose = [](Duration from, Duration to) {
    return to > Scaled(from, 1 + kLeastUntestedChange);
  };
  if (diff.by_steps && diff.verdict != Verdict::kSlower &&
      rose(before.steps.mean(), after.steps.mean())) {
    notes.push_back(fmt::format(
        "the mean step rose from {} to {}, so some steps got slower; see: gpurec summary --by step",
        FormatDuration(before.steps.mean()), FormatDuration(after.steps.mean())));
  }
  const Change& kernels = diff.overview.front();
  if (HasZoneWork(before) != HasZoneWork(after)) {
    notes.push_back(fmt::format(
        "the run {} has zones where the other has kernels, so its busy time is that inside a zone",
        HasZoneWork(before) ? "before" : "after"));
  } else if (diff.verdict != Verdict::kFaster &&
             diff.GpuTime(kernels.after) <
                 Scaled(diff.GpuTime(kernels.before), 1 - kLeastUntestedChange)) {
    notes.push_back(fmt::format("kernel time fell, but the {} is no shorter, so this is no gain",
                                diff.by_steps ? "step" : "span"));
  }
  for (const auto& [summary, word] : {std::pair(&before, "before"), {&after, "after"}}) {
    if (summary->lost > 0) {
      notes.push_back(fmt::format("{}: {}", word, summary->wholeness));
    }
    for (const std::string& note : summary->notes) {
      notes.push_back(fmt::format("{}: {}", word, note));
    }
  }
}

}  // namespace

std::string_view ToString(Verdict verdict) {
  if (verdict == Verdict::kSame) return "same";
  return verdict == Verdict::kFaster ? "faster" : "slower";
}

bool Diff::RoseAbove(double limit) const {
  return change > limit && (!tested || p_slower < kSignificance);
}

Diff Compare(const Compared& before, const Compared& after) {
  const std::string unlike = WhyStepsAreUnlike(before.summary, after.summary);
  Diff diff{.by_steps = unlike.empty(),
            .runs = {FiguresOf(before), FiguresOf(after)},

            .overview = Overview(before.summary, after.summary),
            .peaks = Peaks(before.catalog, after.catalog)};
  if (!before.summary.knows_idle || !after.summary.knows_idle) {
    diff.runs.before.findings.clear();
    diff.runs.after.findings.clear();
  }
  Judge(diff);
  diff.kernels = ChangesBy(Grouping::kKernel, before.summary, after.summary, diff);
  diff.lines = ChangesBy(Grouping::kLine, before.summary, after.summary, diff);
  diff.zones = ChangesBy(Grouping::kZone, before.summary, after.summary, diff);
  if (!diff.by_steps)
    diff.notes.push_back(unlike +
                         ", so the whole runs are compared, which cannot tell a change from noise");
  AddNotes(before.summary, after.summary, diff);
  return diff;
}

}  // namespace gpurec::analysis
