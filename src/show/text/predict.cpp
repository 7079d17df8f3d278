#include "show/text/predict.h"

#include <fmt/format.h>

#include "base/quantity.h"
#include "show/text/lead.h"

namespace gpurec::report {
namespace {

void AddSavings(const analysis::Summary& summary, SummaryPage& page) {
  std::vector<analysis::Finding> findings = summary.findings;
  std::erase_if(findings, [](const analysis::Finding& each) {
    const auto mend = analysis::MendingOf(each.id);
    return !each.saving || (each.id != analysis::kStraggler && (!mend || mend->empty()));
  });
  page.Table({{"step"}, {"saving"}, {"with", kLeft}}, findings,
             [](const analysis::Finding& each) -> SummaryPage::Cells {
               const Duration saving = each.saving.value_or(Duration());
               return {FormatDuration(each.device->steps.mean() - saving), FormatDuration(saving),
                       "--fix " + each.id};
             });
  page.Gap();
  page.Line("ask with --fix FINDING or --scale NAME=FACTOR; both may be given several times");
}

}  // namespace

std::string PredictionText(const analysis::Prediction& prediction, const analysis::Summary& summary,
                           bool asked, TextLimits limits) {
  SummaryPage page(limits);
  const analysis::DevicePrediction& first = prediction.devices.front();
  const uint64_t steps = first.device->steps.steady_count;
  if (asked && first.predicted) {
    page.Line(GoesFrom(steps > 0 ? "the mean step" : "the run", first.replayed, *first.predicted));
  }
  page.Line(fmt::format("{} took {}{}, and a replay with no change gives {}",
                        steps > 0 ? Counted(steps, "steady step") : "the run",
                        FormatDuration(first.measured), steps > 1 ? " on average" : "",
                        FormatDuration(first.replayed)));
  for (const std::string& note : prediction.notes) page.Paragraph("note: ", note);
  if (prediction.devices.size() > 1) {
    page.Table({{"measured"}, {"replayed"}, {"predicted"}, {"rank"}, {"device", kLeft}},
               prediction.devices,
               [&](const analysis::DevicePrediction& row) -> SummaryPage::Cells {
                 return {FormatDuration(row.measured), FormatDuration(row.replayed),
                         row.predicted ? FormatDuration(*row.predicted) : "",
                         row.device->rank ? std::to_string(*row.device->rank) : "",
                         page.Fit(DeviceName(*row.device))};
               });
  }
  const char* scaled = IsOfZones(summary) ? "zone that was scaled" : "kernel that was scaled";
  page.Table({{"total"}, {"count"}, {scaled, kLeft}}, prediction.scaled,
             [&](const analysis::Totals& row) -> SummaryPage::Cells {
               return {FormatDuration(row.total), FormatCount(row.count), page.Short(row.name)};
             });
  if (!asked) AddSavings(summary, page);
  return page.text();
}

}  // namespace gpurec::report
