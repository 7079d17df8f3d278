#pragma once

#include <gpurec/arrow.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "read/model/tables/tables.h"

// Rows to Arrow's C interface. Whoever is handed one of its structs owns it, and releases it.
namespace gpurec::reader {

struct Field {
  std::string name;
  model::ColumnType type{};
};

// The columns of some rows, laid out as Arrow has them.
// Threads: one at a time.
class Batch {
 public:
  // A batch that is cut at this size keeps far below the 2 GiB that a column's text may have.
  static constexpr size_t kFullBytes = size_t{8} << 20;

  explicit Batch(std::span<const Field> fields);

  // A row is one value for each column, in order. A number in a wider column is converted.
  void Add(const model::Value& value);

  size_t bytes() const { return bytes_; }
  bool full() const { return bytes_ >= kFullBytes; }

  void MoveTo(ArrowArray& out) &&;

 private:
  struct Column {
    model::ColumnType type{};
    std::vector<uint8_t> valid;
    std::vector<int64_t> numbers;  // Or the bits of doubles.
    std::vector<int32_t> offsets{0};
    std::string text;
    int64_t nulls = 0;
  };

  void AddText(Column& column, const model::Value& value);

  std::vector<Column> columns_;
  size_t next_column_ = 0;
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

void ExportSchema(std::span<const Field> fields, ArrowSchema& out);

// Gives nothing after the last batch. It may throw, and any one thread at a time may call it.
using NextBatch = std::function<std::optional<Batch>()>;

void ExportStream(std::vector<Field> fields, NextBatch next, ArrowArrayStream& out);

}  // namespace gpurec::reader
