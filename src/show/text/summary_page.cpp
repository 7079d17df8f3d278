#include "show/text/summary_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::report {
namespace {

using analysis::DeviceSummary;
using analysis::Summary;
using Cells = SummaryPage::Cells;

using model::kNoName;

// What the columns of numbers take, and the least that is left for a name.
constexpr size_t kNumbersWidth = 48;
constexpr size_t kNarrowestName = 32;

constexpr auto kIdleMeanings = std::to_array<std::string_view>(
    {"the next work was not launched yet", "the host was in a sync or a copy",
     "the next work was on another stream", "launched but not started",
     "the next work has no launch in the trace", "gpurec's own cost"});
static_assert(kIdleMeanings.size() == analysis::kIdleCauses.size());

void AddIdle(const Summary& summary, SummaryPage& page) {
  std::vector<TextTable::Column> columns{{"idle"}};
  std::vector<Duration analysis::IdleTimes::*> causes;
  std::string legend;
  for (size_t at = 0; const analysis::IdleCause& cause : analysis::kIdleCauses) {
    const std::string_view meaning = kIdleMeanings[at++];
    const auto has = [&](const DeviceSummary& row) { return row.idle.*cause.time > Duration(); };
    if (std::ranges::none_of(summary.devices, has)) continue;
    causes.push_back(cause.time);
    std::ranges::replace(columns.emplace_back(std::string(cause.name)).title, '_', ' ');
    legend += fmt::format("{}{}: {}", legend.empty() ? "" : "; ", columns.back().title, meaning);
  }
  if (causes.empty()) return;
  const auto cells_of = [&](const DeviceSummary& row) {
    Cells cells{FormatDuration(row.idle.total())};
    for (const auto cause : causes) cells.push_back(FormatDuration(row.idle.*cause));
    return cells;
  };
  DeviceTable(columns, summary.devices, std::identity(), cells_of, page);
  page.Paragraph("", legend);
}

}  // namespace

std::string DeviceName(const DeviceSummary& row) {
  if (row.device == nullptr) return "(unknown)";
  return fmt::format("{}{}{}", row.device->ordinal, row.device->name.empty() ? "" : ": ",
                     row.device->name);
}

SummaryPage::SummaryPage(TextLimits limits)
    : rows_(limits.rows),
      name_width_(std::max(limits.width, kNumbersWidth + kNarrowestName) - kNumbersWidth),
      width_(name_width_ + kNumbersWidth) {}

SummaryPage SummaryPage::WithNumbersOf(size_t width) const {
  return SummaryPage({.rows = rows_, .width = std::max(width_ + kNumbersWidth, width) - width});
}

void SummaryPage::Line(std::string_view line) { text_ += Printable(line) + "\n"; }

void SummaryPage::Paragraph(std::string_view lead, std::string_view text) {
  std::string line(lead);
  bool has_words = false;
  for (const std::string& word : Split(Printable(text), ' ')) {
    if (has_words && CountCharacters(line) + CountCharacters(word) >= width_) {
      Line(std::exchange(line, std::string(CountCharacters(lead), ' ')));
      has_words = false;
    }
    line += (std::exchange(has_words, true) ? " " : "") + word;
  }
  Line(line);
}

void SummaryPage::AddTable(const TextTable& table, size_t rows) {
  text_ += "\n" + table.Render();
  if (rows > rows_) Line(fmt::format("and {} more; --top 0 shows all", FormatCount(rows - rows_)));
}

std::string SummaryPage::Short(const model::Name* name) const {
  return model::ShortName(name, name_width_);
}

std::vector<std::string> SummaryPage::ShortNames(std::span<const model::Name* const> names) const {
  std::vector<std::string_view> shown;
  for (const model::Name* name : names.first(std::min(names.size(), rows_))) {
    shown.push_back(name != nullptr ? std::string_view(name->text) : kNoName);
  }
  return model::ShortNames(shown, name_width_);
}

std::string SummaryPage::Fit(const model::Name* name) const {
  return Fit(name != nullptr ? name->text : kNoName);
}

std::string SummaryPage::Fit(std::string_view text) const { return Ellipsize(text, name_width_); }

std::string SummaryPage::FitEnd(std::string_view text) const {
  return EllipsizeStart(text, name_width_);
}

void AddDevices(const Summary& summary, SummaryPage& page) {
  const auto any = [&](auto has) { return std::ranges::any_of(summary.devices, has); };
  const bool comm = any([](const auto& row) { return row.times.comm > Duration::zero(); });
  const bool untimed = any([](const auto& row) { return row.untimed > Duration::zero(); });
  const bool zones = any([](const auto& row) { return row.of_zones; });
  const bool kernels = !IsOfZones(summary);
  std::vector<TextTable::Column> columns;
  if (kernels) columns.push_back({"kernels"});
  if (zones) columns.push_back({"zones"});
  columns.push_back({"span"});
  if (untimed) columns.push_back({"not timed"});
  columns.push_back({"busy"});
  if (kernels) columns.insert(columns.end(), {{"compute"}, {"copy only"}});
  if (comm) columns.insert(columns.end(), {{"comm"}, {"comm only"}});

  const auto cells_of = [&](const DeviceSummary& row) {
    const analysis::BusyTimes& times = row.times;
    const auto share = [&](Duration part) {
      return summary.mostly_set_aside ? "?" : FormatShare(part, row.span - row.untimed);
    };
    Cells cells;
    if (kernels) cells.push_back(FormatCount(row.kernels));
    if (zones) cells.push_back(row.of_zones ? FormatCount(row.zones) : "");
    cells.push_back(FormatDuration(row.span));
    if (untimed) cells.push_back(FormatDuration(row.untimed));
    cells.push_back(share(times.busy));
    if (kernels) cells.insert(cells.end(), {share(times.compute), share(times.exposed_copy())});
    if (comm) cells.insert(cells.end(), {share(times.comm), share(times.exposed_comm())});
    return cells;
  };
  DeviceTable(columns, summary.devices, std::identity(), cells_of, page);
  if (summary.knows_idle) AddIdle(summary, page);
}

}  // namespace gpurec::report
