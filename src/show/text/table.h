#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace gpurec::report {

// "+1.20 ms", "-300 µs".
std::string FormatSigned(Duration duration);

// The last `width` characters of valid UTF-8, of which the first is an ellipsis if there are more.
std::string EllipsizeStart(std::string_view text, size_t width);

// Columns that line up. Cells are made printable.
class TextTable {
 public:
  enum class Align : uint8_t { kLeft, kRight };

  struct Column {
    std::string title;
    Align align = Align::kRight;
  };

  explicit TextTable(std::vector<Column> columns);

  void AddRow(std::vector<std::string> cells);
  std::string Render() const;

 private:
  std::vector<Align> aligns_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

constexpr auto kLeft = TextTable::Align::kLeft;

}  // namespace gpurec::report
