#include "read/files/parse/csv.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace gpurec::imports {
namespace {

constexpr std::string_view kDigits = "0123456789";

void Trim(std::string& cell) {
  cell.erase(cell.find_last_not_of(" \t") + 1);
  cell.erase(0, cell.find_first_not_of(" \t"));
}

}  // namespace

bool Csv::Next() {
  while (Peek() >= 0) {
    ReadRow();
    for (std::string& cell : cells_) Trim(cell);
    if (!std::ranges::all_of(cells_, &std::string::empty)) return true;
  }
  return false;
}

int Csv::Peek() {
  if (rest_.empty()) rest_ = {buffer_.data(), reader_.Read(buffer_)};
  return rest_.empty() ? -1 : static_cast<uint8_t>(rest_.front());
}

void Csv::ReadRow() {
  const auto take = [this](char wanted) {
    if (Peek() != wanted) return false;
    rest_.remove_prefix(1);
    return true;
  };
  line_ = next_line_;
  cells_.assign(1, "");
  bool quoted = false;
  for (size_t size = 0; Peek() >= 0; ++size) {
    if (size > kMaxRowBytes) {
      throw Error(fmt::format(
          "the row on line {} is over 1 MiB long; look for a quote that is not closed", line_));
    }
    const char c = rest_.front();
    rest_.remove_prefix(1);
    std::string& cell = cells_.back();
    const bool ends_line = c == '\n' || (c == '\r' && Peek() != '\n');
    if (ends_line) ++next_line_;
    if (quoted) {
      quoted = c != '"' || take('"');
      if (quoted) cell += c;
    } else if (ends_line) {
      return;
    } else if (c == separator_) {
      cells_.emplace_back();
    } else if (c == '"' && (cell.empty() || cell == " " || cell == "=")) {
      quoted = true;
      cell.clear();
    } else if (c != '\r') {
      cell += c;
    }
  }
}

std::optional<Decimal> ParseCell(std::string_view cell) {
  if (cell.starts_with('\'')) cell.remove_prefix(1);
  if (cell.find_first_not_of(kDigits) == std::string_view::npos) return ParseDecimal(cell);
  std::string text(cell);
  if (cell.find_first_of("eE") != std::string_view::npos) {
    std::ranges::replace(text, ',', '.');
    return ParseDecimal(text);
  }

  // Digits, and then groups of three after one kind of mark, and then maybe a fraction of zeros.
  const size_t first_size = cell.find_first_not_of(kDigits);
  if (first_size == 0) return std::nullopt;
  text = cell.substr(0, first_size);
  cell.remove_prefix(first_size);
  const std::string_view mark = cell.substr(0, cell.find_first_of(kDigits));
  const bool may_be_point = mark == "." || mark == ",";
  if (may_be_point && first_size <= 3 && cell.substr(1) == "000") return std::nullopt;
  const bool may_group = may_be_point || mark == " " || mark == "'" || mark == "\u00a0" ||
                         mark == "\u202f" || mark == "\u2019";
  while (may_group && first_size <= 3 && cell.starts_with(mark) &&
         std::min(cell.find_first_not_of(kDigits, mark.size()), cell.size()) == mark.size() + 3) {
    text += cell.substr(mark.size(), 3);
    cell.remove_prefix(mark.size() + 3);
  }
  const bool whole = cell.empty() || ((cell[0] == '.' || cell[0] == ',') &&
                                      cell.find_first_not_of('0', 1) == std::string_view::npos);
  return whole ? ParseDecimal(text) : std::nullopt;
}

}  // namespace gpurec::imports
