#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/summary_output.h"
#include "cli/terminal.h"
#include "model/words.h"

namespace gpurec::cli {
namespace {

using analysis::Summary;
using analysis::Totals;

constexpr const char* kNoName = "(no name)";
constexpr auto kLeft = TextTable::Align::kLeft;

// What the columns of numbers take, and the least that is left for a name.
constexpr size_t kNumbersWidth = 48;
constexpr size_t kNarrowestName = 32;

// Builds the text one section at a time.
class Page {
 public:
  explicit Page(TextLimits limits)
      : rows_(limits.rows),
        name_width_(std::max(limits.width, kNumbersWidth + kNarrowestName) - kNumbersWidth) {}

  void Line(std::string_view line) { text_ += Printable(line) + "\n"; }
  void Gap() { text_ += "\n"; }

  // `cells(row)` gives one row of the table. An empty table is left out.
  template <class Rows, class Cells>
  void Table(std::vector<TextTable::Column> columns, const Rows& rows, Cells cells) {
    if (rows.empty()) return;
    TextTable table(std::move(columns));
    for (size_t index = 0; index < std::min(rows.size(), rows_); ++index) {
      table.AddRow(cells(rows[index]));
    }
    text_ += "\n" + table.Render();
    if (rows.size() > rows_) {
      Line(fmt::format("and {} more; --top 0 shows all", FormatCount(rows.size() - rows_)));
    }
  }

  std::string Short(const model::Name* name) const {
    return name != nullptr ? model::ShortName(name->text, name_width_) : kNoName;
  }
  std::string Fit(std::string_view text) const { return Ellipsize(text, name_width_); }
  std::string Fit(const model::Name* name) const {
    return Fit(name != nullptr ? name->text : kNoName);
  }
  const std::string& text() const { return text_; }

 private:
  size_t rows_;
  size_t name_width_;
  std::string text_;
};

using Cells = std::vector<std::string>;

std::string NumberOrBlank(const auto& number) { return number ? std::to_string(*number) : ""; }

Duration Mean(const Totals& row) { return row.total / static_cast<int64_t>(row.count); }

void AddRun(const model::Catalog& catalog, Page& page) {
  if (catalog.runs.size() != 1) {
    std::set<std::string_view> hosts;
    for (const model::Run& run : catalog.runs) hosts.insert(run.host);
    page.Line(Counted(catalog.runs.size(), "trace") + " from " + Counted(hosts.size(), "host"));
    return;
  }
  const model::Run& run = catalog.runs.front();
  std::string line = run.command.empty() ? run.path : page.Fit(run.command) + " on " + run.host;
  if (run.ending) line += " " + model::Describe(*run.ending);
  if (run.start && run.end) line += " after " + FormatDuration(*run.end - *run.start);
  page.Line(line);
}

void AddDevices(const Summary& summary, Page& page) {
  const auto any = [&](auto has) { return std::ranges::any_of(summary.devices, has); };
  const bool ranks = any([](const auto& row) { return row.rank.has_value(); });
  const bool comm = any([](const auto& row) { return row.times.comm > Duration::zero(); });
  std::vector<TextTable::Column> columns{
      {"kernels"}, {"span"}, {"busy"}, {"compute"}, {"copy only"}};
  if (comm) columns.insert(columns.end(), {{"comm"}, {"comm only"}});
  if (ranks) columns.push_back({"rank"});
  columns.push_back({"device", kLeft});

  page.Table(columns, summary.devices, [&](const analysis::DeviceSummary& row) {
    const analysis::BusyTimes& times = row.times;
    const auto share = [&](Duration part) { return FormatShare(part, times.span); };
    Cells cells{FormatCount(row.kernels), FormatDuration(times.span), share(times.busy),
                share(times.compute), share(times.exposed_copy)};
    if (comm) cells.insert(cells.end(), {share(times.comm), share(times.exposed_comm)});
    if (ranks) cells.push_back(NumberOrBlank(row.rank));
    cells.push_back(row.device != nullptr
                        ? page.Fit(fmt::format("{}: {}", row.device->ordinal, row.device->name))
                        : "(unknown)");
    return cells;
  });
}

void AddTotals(const char* title, const std::vector<Totals>& rows, Page& page) {
  page.Table({{"total"}, {"count"}, {"mean"}, {"longest"}, {title, kLeft}}, rows,
             [&](const Totals& row) -> Cells {
               return {FormatDuration(row.total), FormatCount(row.count), FormatDuration(Mean(row)),
                       FormatDuration(row.longest), page.Fit(row.name)};
             });
}

void AddWork(const Summary& summary, Page& page) {
  Duration all{};
  for (const Totals& row : summary.kernels) Accumulate(all, row.total);
  page.Table({{"total"}, {"share"}, {"count"}, {"mean"}, {"longest"}, {"kernel", kLeft}},
             summary.kernels, [&](const Totals& row) -> Cells {
               return {FormatDuration(row.total),   FormatShare(row.total, all),
                       FormatCount(row.count),      FormatDuration(Mean(row)),
                       FormatDuration(row.longest), page.Short(row.name)};
             });
  page.Table(
      {{"total"}, {"count"}, {"bytes"}, {"rate"}, {"copy or fill", kLeft}}, summary.transfers,
      [&](const Totals& row) -> Cells {
        const double seconds = std::chrono::duration<double>(row.total).count();
        const bool sized = row.bytes > 0 && seconds > 0;
        const double rate = sized ? std::min(static_cast<double>(row.bytes) / seconds, 1e18) : 0;
        return {FormatDuration(row.total), FormatCount(row.count),
                sized ? FormatBytes(row.bytes) : "",
                sized ? FormatBytes(static_cast<uint64_t>(rate)) + "/s" : "", page.Short(row.name)};
      });
  AddTotals("zone on a stream", summary.gpu_zones, page);
  AddTotals("zone on the host", summary.host_zones, page);
  AddTotals("call on the host", summary.calls, page);
  page.Table({{"state", kLeft}, {"count"}, {"work with no times", kLeft}}, summary.untimed,
             [&](const analysis::Untimed& row) -> Cells {
               return {std::string(model::WordFor(row.state)), FormatCount(row.count),
                       page.Short(row.name)};
             });
}

// One traced process that ended well needs no table: the first line has said it all.
void AddProcesses(const Summary& summary, const model::Catalog& catalog, Page& page) {
  if (catalog.processes.size() + catalog.untraced.size() <= 1 &&
      (summary.complete || catalog.processes.empty())) {
    return;
  }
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

void AddCaveats(const Summary& summary, Page& page) {
  std::vector<std::string> lines;
  for (const analysis::LossTotal& loss : summary.losses) {
    const model::LossWords words = model::WordsFor(loss.kind);
    lines.push_back(fmt::format("lost: {} of {}: {}", FormatCount(loss.count), words.source,
                                words.explanation));
  }
  for (const std::string& note : summary.notes) {
    if (note != summary.why_empty) lines.push_back("note: " + note);
  }
  if (!lines.empty()) page.Gap();
  for (const std::string& line : lines) page.Line(line);
}

}  // namespace

std::string Headline(const Summary& summary) {
  if (!summary.why_empty.empty()) return "no GPU work: " + summary.why_empty;
  uint64_t kernels = 0;
  Duration longest{};
  Duration spans{};
  Duration busy{};
  for (const analysis::DeviceSummary& row : summary.devices) {
    kernels += row.kernels;
    longest = std::max(longest, row.times.span);
    Accumulate(spans, row.times.span);
    Accumulate(busy, row.times.busy);
  }
  std::string line = Counted(kernels, "kernel");
  if (longest > Duration::zero()) {
    line += fmt::format(" in {}, GPU busy {}", FormatDuration(longest), FormatShare(busy, spans));
  }
  uint64_t zones = 0;
  for (const auto* rows : {&summary.host_zones, &summary.gpu_zones}) {
    for (const Totals& row : *rows) zones += row.count;
  }
  if (zones > 0) line += ", " + Counted(zones, "zone");
  for (const model::OpState state : {model::OpState::kUnfinished, model::OpState::kUntimed}) {
    uint64_t count = 0;
    for (const analysis::Untimed& row : summary.untimed) {
      count += row.state == state ? row.count : 0;
    }
    if (count > 0) line += fmt::format(", {} {}", FormatCount(count), model::WordFor(state));
  }
  return line +
         (summary.lost == 0 ? ", nothing lost" : ", " + Counted(summary.lost, "event") + " lost");
}

std::string SummaryText(const Summary& summary, const model::Catalog& catalog, TextLimits limits) {
  Page page(limits);
  AddRun(catalog, page);
  page.Line(Headline(summary));
  AddDevices(summary, page);
  AddWork(summary, page);
  AddProcesses(summary, catalog, page);
  AddCaveats(summary, page);
  return page.text();
}

}  // namespace gpurec::cli
