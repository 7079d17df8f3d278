#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "read/files/parse/decimal.h"
#include "read/files/parse/reader.h"

namespace gpurec::imports {

// The rows of a CSV file, with any line ending. Past a limit it throws Error.
// Ownership: borrows `reader`.
// Threads: one at a time.
class Csv {
 public:
  static constexpr size_t kMaxRowBytes = kMiB;

  Csv(Reader& reader, char separator) : reader_(reader), separator_(separator) {}

  // False at the end. Rows with nothing in them are skipped.
  bool Next();

  // Without their quotes and the spaces round them.
  const std::vector<std::string>& cells() const { return cells_; }

  // On which the row began, from 1.
  uint64_t line() const { return line_; }

 private:
  // -1 at the end.
  int Peek();

  void ReadRow();

  Reader& reader_;
  char separator_;
  std::vector<char> buffer_ = std::vector<char>(64 * kKiB);
  std::string_view rest_;
  std::vector<std::string> cells_;
  uint64_t line_ = 0;
  uint64_t next_line_ = 1;
};

// A whole number as a spreadsheet may have saved it: 1,234,567 or 1.234.567, '123, 64.0 or 8,8E+15.
// Nothing if it is not one, or like 64.000 could be either of two.
std::optional<Decimal> ParseCell(std::string_view cell);

}  // namespace gpurec::imports
