#include "show/text/table.h"

#include <algorithm>
#include <utility>

#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::report {

std::string FormatSigned(Duration duration) {
  if (duration == Duration::zero()) return "0";
  return (duration > Duration::zero() ? "+" : "-") + FormatDuration(std::chrono::abs(duration));
}

std::string EllipsizeStart(std::string_view text, size_t width) {
  const size_t characters = CountCharacters(text);
  if (characters <= width) return std::string(text);
  const auto begins_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  for (size_t excess = characters - width + 1; excess > 0; --excess) {
    text.remove_prefix(1);
    while (!text.empty() && !begins_character(text.front())) text.remove_prefix(1);
  }
  return "…" + std::string(text);
}

TextTable::TextTable(std::vector<Column> columns) : widths_(columns.size()) {
  std::vector<std::string> titles;
  for (Column& column : columns) {
    aligns_.push_back(column.align);
    titles.push_back(std::move(column.title));
  }
  AddRow(std::move(titles));
}

void TextTable::AddRow(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = Printable(cells[column]);
    widths_[column] = std::max(widths_[column], CountCharacters(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

std::string TextTable::Render() const {
  std::string text;
  for (const std::vector<std::string>& cells : rows_) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths_[column] - CountCharacters(cells[column]), ' ');
      line += column > 0 ? "  " : "";
      line += aligns_[column] == Align::kRight ? padding + cells[column] : cells[column] + padding;
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace gpurec::report
