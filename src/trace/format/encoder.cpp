#include "trace/format/encoder.h"

#include <utility>

#include "trace/format/compression.h"

namespace gpurec::format {
namespace {

constexpr size_t kFullBytes = kMiB;
constexpr size_t kStrandBytes = 32;

}  // namespace

size_t Encoder::Table::size() const {
  size_t total = values.bytes().size();
  for (const TimeColumnWriter& column : times) total += column.size();
  return total;
}

void Encoder::Add(const Strand& strand) { strands_.push_back({.strand = strand}); }

bool Encoder::IsFull() const {
  size_t size = types_.bytes().size() + (strands_.size() * kStrandBytes);
  for (const auto& table : tables_) size += table->size();
  return size >= kFullBytes;
}

Chunk Encoder::Finish(ChunkType type, uint32_t process) {
  std::vector<size_t> breaks;
  const auto move_column = [&](ColumnWriter& column) {
    breaks.push_back(packed_.bytes().size());
    packed_.Put(column.bytes());
    column.Clear();
  };

  packed_.Clear();
  PutStrands(packed_);
  move_column(types_);
  for (const auto& table : tables_) {
    if (table->size() == 0) continue;
    packed_.Put(table->type);
    packed_.Put(table->codings.size());
    for (const Coding coding : table->codings) packed_.Put(static_cast<uint8_t>(coding));
    move_column(table->values);
    for (TimeColumnWriter& column : table->times) column.Finish(move_column);
    std::ranges::fill(table->previous, 0);
  }

  Chunk chunk{.header = {.type = type, .process = process},
              .payload = Compress(packed_.bytes(), breaks)};
  chunk.header.first_ns = static_cast<int64_t>(std::min(first_ns_, last_ns_));
  chunk.header.last_ns = static_cast<int64_t>(last_ns_);
  strands_.clear();
  previous_ns_ = 0;
  first_ns_ = UINT64_MAX;
  last_ns_ = 0;
  return chunk;
}

void Encoder::AddTable(uint8_t type, std::vector<Coding> codings) {
  Table& table = *tables_.emplace_back(std::make_unique<Table>());
  table.type = type;
  table.previous.resize(codings.size());
  table.times.resize(static_cast<size_t>(std::ranges::count(codings, Coding::kTime)));
  table.codings = std::move(codings);
  by_type_[type] = &table;
}

void Encoder::PutStrands(ColumnWriter& out) const {
  ColumnWriter column;
  Strand previous;
  for (const auto& [strand, count] : strands_) {
    column.Put(count);
    column.Put(ZigZag(uint64_t{strand.thread} - previous.thread));
    column.Put(ZigZag(uint64_t{strand.slot} - previous.slot));
    column.Put(ZigZag(strand.sequence - previous.sequence));
    column.Put(strand.end);
    previous = strand;
  }
  out.Put(column.bytes());
}

}  // namespace gpurec::format
