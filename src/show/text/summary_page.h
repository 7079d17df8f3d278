#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "show/text/summary.h"
#include "show/text/table.h"

namespace gpurec::report {

// Builds the text of a summary one section at a time.
class SummaryPage {
 public:
  using Cells = std::vector<std::string>;

  explicit SummaryPage(TextLimits limits);

  void Line(std::string_view line);
  void Gap() { text_ += "\n"; }

  // Breaks `text` into lines that fit, and indents all but the first as far as `lead` is long.
  void Paragraph(std::string_view lead, std::string_view text);

  // `cells(row)` gives one row of the table. An empty table is left out.
  template <class Rows, class MakeCells>
  void Table(std::vector<TextTable::Column> columns, const Rows& rows, MakeCells cells) {
    if (rows.empty()) return;
    TextTable table(std::move(columns));
    for (size_t index = 0; index < std::min(rows.size(), rows_); ++index) {
      table.AddRow(cells(rows[index]));
    }
    AddTable(table, rows.size());
  }

  // For the rows of one table, which then all differ.
  std::vector<std::string> ShortNames(std::span<const model::Name* const> names) const;

  template <class Rows, class NameOf>
  std::vector<std::string> ShortNames(const Rows& rows, NameOf name_of) const {
    std::vector<const model::Name*> names;
    names.reserve(rows.size());
    for (const auto& row : rows) names.push_back(std::invoke(name_of, row));
    return ShortNames(names);
  }

  void WholeTable(const TextTable& table) { AddTable(table, 0); }

  // For the name of a C++ function, for any other name, and for a place, whose end says the most.
  std::string Short(const model::Name* name) const;
  std::string Fit(const model::Name* name) const;
  std::string Fit(std::string_view text) const;
  std::string FitEnd(std::string_view text) const;

  // A blank page, whose names leave this many columns for numbers.
  SummaryPage WithNumbersOf(size_t width) const;

  size_t rows() const { return rows_; }
  const std::string& text() const { return text_; }

 private:
  void AddTable(const TextTable& table, size_t rows);

  size_t rows_;
  size_t name_width_;
  size_t width_;
  std::string text_;
};

// "0: NVIDIA H100"
std::string DeviceName(const analysis::DeviceSummary& row);

// A table whose rows end with the rank and the name of a device. Where that leaves two rows alike,
// the process tells them apart.
template <class Rows, class DeviceOf, class MakeCells>
void DeviceTable(std::vector<TextTable::Column> columns, const Rows& rows, DeviceOf device_of,
                 MakeCells make_cells, SummaryPage& page) {
  bool ranks = false;
  std::set<std::string> names;
  for (const auto& row : rows) {
    ranks |= device_of(row).rank.has_value();
    names.insert(DeviceName(device_of(row)));
  }
  const bool pids = !ranks && names.size() < rows.size();
  if (ranks || pids) columns.push_back({ranks ? "rank" : "pid"});
  columns.push_back({"device", kLeft});
  page.Table(columns, rows, [&](const auto& row) {
    const analysis::DeviceSummary& device = device_of(row);
    SummaryPage::Cells cells = make_cells(row);
    const std::optional<uint32_t> number = ranks ? device.rank : device.process->pid;
    if (ranks || pids) cells.push_back(number ? std::to_string(*number) : "");
    cells.push_back(page.Fit(DeviceName(device)));
    return cells;
  });
}

// The sections about time. Each is left out if it has nothing to say.
void AddDevices(const analysis::Summary& summary, SummaryPage& page);

void AddRanks(const analysis::Summary& summary, SummaryPage& page);

}  // namespace gpurec::report
