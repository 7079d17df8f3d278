#include "show/reader/scan.h"

#include <algorithm>

#include "base/error.h"

namespace gpurec::reader {
namespace {

std::vector<TableShape> MakeShapes() {
  std::vector<TableShape> shapes;
  const auto add = [&]<class Rows>(const Rows& /*none*/) {
    const auto& table = model::TableOf<typename Rows::value_type>();
    TableShape& shape = shapes.emplace_back(TableShape{.name = std::string(table.name)});
    for (const auto& column : table.columns) {
      shape.fields.push_back({std::string(column.name), column.type});
    }
  };
  model::ForEachLargeTable(add);
  model::ForEachSmallTable(model::Catalog(), add);
  model::ForEachAnswerTable(add);
  return shapes;
}

// The column that has the id of a row's process, or the end.
template <class Row>
auto ProcessColumnOf(const model::Table<Row>& table) {
  const std::string_view name = std::is_same_v<Row, model::Process> ? "id" : "process_id";
  return std::ranges::find(table.columns, name, &model::Table<Row>::Column::name);
}

}  // namespace

const std::vector<TableShape>& TableShapes() {
  static const std::vector<TableShape> shapes = MakeShapes();
  return shapes;
}

const TableShape& ShapeOf(std::string_view name) {
  const auto found = std::ranges::find(TableShapes(), name, &TableShape::name);
  if (found != TableShapes().end()) return *found;
  std::string names;
  for (const TableShape& shape : TableShapes()) names += (names.empty() ? "" : ", ") + shape.name;
  throw Error("no such table: " + std::string(name) + "; the tables are " + names);
}

Scan::Scan(report::Input input, const TableShape* only)
    : input_(std::move(input)),
      only_(only),
      answerer_(input_.SummaryOptions(), *this, *this),
      narrower_(input_.Selection(), answerer_),
      reader_(input_.paths(), input_.narrows() ? narrower_ : static_cast<Consumer&>(answerer_),
              input_.OptionsFor(narrower_)) {}

std::optional<Piece> Scan::Next() {
  while (ready_.empty() && !done_) {
    if (reader_.Step() == files::Reader::State::kReading) continue;
    done_ = true;
    answerer_.Finish(catalog());
    model::ForEachSmallTable(catalog(), [this](const auto& rows) { Add(rows); });
    for (auto& [table, piece] : filling_) ready_.emplace_back(std::move(piece)).last = true;
  }
  if (ready_.empty()) return shelf_.Take();
  Piece piece = std::move(ready_.front());
  ready_.pop_front();
  return piece;
}

void Scan::OnRows(model::Batch batch) {
  model::WithRows(batch, [this](auto rows) { Add(rows); });
}

void Scan::OnIdle(model::Rows<model::IdlePart> rows) { Add(rows); }
void Scan::OnSteps(model::Rows<model::StepRow> rows) { Add(rows); }
void Scan::OnCounters(model::Rows<model::CounterRow> rows) { Add(rows); }

template <class Rows>
void Scan::Add(const Rows& rows) {
  const auto& table = model::TableOf<typename Rows::value_type>();
  const TableShape* shape = &ShapeOf(table.name);
  if (only_ != nullptr && only_ != shape) return;
  const auto process = only_ == nullptr ? ProcessColumnOf(table) : table.columns.end();
  std::vector<model::Value> values;
  for (const auto& row : rows) {
    const auto rank = process != table.columns.end() ? RankOf(process->get(row)) : std::nullopt;
    Piece& piece = filling_.try_emplace(shape, shape, rank).first->second;
    if (rank != piece.rank) {
      values.clear();
      for (const auto& column : table.columns) values.push_back(column.get(row));
      shelf_.Put(*shape, rank, values);
      continue;
    }
    if (piece.batch.full()) ready_.push_back(std::exchange(piece, Piece{shape, rank}));
    for (const auto& column : table.columns) piece.batch.Add(column.get(row));
  }
}

std::optional<uint32_t> Scan::RankOf(const model::Value& process) const {
  const auto* id = std::get_if<int64_t>(&process);
  return id != nullptr ? catalog().processes.at(static_cast<size_t>(*id) - 1).rank : std::nullopt;
}

}  // namespace gpurec::reader
