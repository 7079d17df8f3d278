#include "reader/scan.h"

#include <algorithm>

#include "base/error.h"

namespace gpurec::reader {
namespace {

constexpr size_t kMaxHeldBytes = 8 * Batch::kFullBytes;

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
      narrower_(input_.Selection(), *this),
      reader_(input_.paths(), input_.narrows() ? narrower_ : static_cast<Consumer&>(*this),
              input_.OptionsFor(narrower_)) {}

std::optional<Scan::Piece> Scan::Next() {
  while (ready_.empty() && !done_) {
    if (reader_.Step() == source::Reader::State::kReading) continue;
    done_ = true;
    model::ForEachSmallTable(catalog(), [this](const auto& rows) { Add(rows); });
  }
  if (ready_.empty()) return waiting_.empty() ? std::nullopt : std::optional(TakeWaiting());
  Piece piece = std::move(ready_.front());
  ready_.pop_front();
  return piece;
}

void Scan::OnRows(model::Batch batch) {
  std::visit([this](auto rows) { Add(rows); }, batch);
}

template <class Rows>
void Scan::Add(const Rows& rows) {
  const auto& table = model::TableOf<typename Rows::value_type>();
  const TableShape* shape = &ShapeOf(table.name);
  if (only_ != nullptr && only_ != shape) return;
  const auto process = only_ == nullptr ? ProcessColumnOf(table) : table.columns.end();
  for (const auto& row : rows) {
    const auto rank = process != table.columns.end() ? RankOf(process->get(row)) : std::nullopt;
    Waiting& waiting = waiting_.try_emplace({shape, rank}, *shape).first->second;
    Batch& batch = waiting.newest;
    if (batch.full() && is_shelving_) {
      Shelve(*shape, waiting);
    } else if (batch.full()) {
      held_bytes_ -= batch.bytes();
      ready_.push_back({shape, rank, std::exchange(batch, Batch(shape->fields))});
    }
    held_bytes_ -= batch.bytes();
    for (const auto& column : table.columns) batch.Add(column.get(row));
    held_bytes_ += batch.bytes();
    if (held_bytes_ <= kMaxHeldBytes) continue;
    is_shelving_ = true;
    for (auto& [key, other] : waiting_) Shelve(*key.first, other);
  }
}

std::optional<uint32_t> Scan::RankOf(const model::Value& process) const {
  const auto* id = std::get_if<int64_t>(&process);
  return id != nullptr ? catalog().processes.at(static_cast<size_t>(*id) - 1).rank : std::nullopt;
}

void Scan::Shelve(const TableShape& table, Waiting& waiting) {
  if (waiting.newest.bytes() == 0) return;
  held_bytes_ -= waiting.newest.bytes();
  waiting.shelved.push_back(shelf_.Put(std::exchange(waiting.newest, Batch(table.fields))));
}

Scan::Piece Scan::TakeWaiting() {
  auto& [key, waiting] = *waiting_.begin();
  Piece piece{key.first, key.second, Batch(key.first->fields)};
  if (waiting.shelved.empty()) {
    piece.batch = std::move(waiting.newest);
  } else {
    Shelve(*key.first, waiting);
  }
  while (waiting.fetched < waiting.shelved.size() && !piece.batch.full()) {
    shelf_.Fetch(waiting.shelved[waiting.fetched++], piece.batch);
  }
  piece.last = waiting.fetched == waiting.shelved.size();
  if (piece.last) waiting_.erase(waiting_.begin());
  return piece;
}

}  // namespace gpurec::reader
