#pragma once

#include <deque>
#include <map>
#include <optional>

#include "reader/arrow.h"
#include "reader/shelf.h"
#include "report/input.h"

namespace gpurec::reader {

struct TableShape {
  std::string name;
  std::vector<Field> fields;
};

// Every table of the model. They never move.
const std::vector<TableShape>& TableShapes();

// Throws Error, which lists them, if there is none of that name.
const TableShape& ShapeOf(std::string_view name);

// One reading of some traces, which gives their rows in batches as they are asked for. Memory is
// bounded: if too many ranks have rows waiting, the rest are shelved, and come at the end, rank
// after rank.
// Failures throw Error.
// Threads: one at a time.
class Scan final : private model::Consumer {
 public:
  struct Piece {
    const TableShape* table = nullptr;
    std::optional<uint32_t> rank;
    Batch batch;
    bool last = false;  // Of its table and rank.
  };

  // Of one table, or if that is null, of all, with each rank's rows apart.
  Scan(report::Input input, const TableShape* only);

  std::optional<Piece> Next();

  // As far as it has been read.
  const model::Catalog& catalog() const { return *catalog_; }

 private:
  using Key = std::pair<const TableShape*, std::optional<uint32_t>>;

  // The rows of one table and rank that have not been given out.
  struct Waiting {
    explicit Waiting(const TableShape& table) : newest(table.fields) {}

    std::vector<Shelf::Place> shelved;
    size_t fetched = 0;
    Batch newest;
  };

  void OnRows(model::Batch batch) override;
  template <class Rows>
  void Add(const Rows& rows);
  std::optional<uint32_t> RankOf(const model::Value& process) const;
  void Shelve(const TableShape& table, Waiting& waiting);
  Piece TakeWaiting();

  report::Input input_;
  const TableShape* only_;
  analysis::Narrower narrower_;
  source::Reader reader_;
  const model::Catalog* catalog_ = &reader_.catalog();
  bool done_ = false;
  std::map<Key, Waiting> waiting_;
  size_t held_bytes_ = 0;  // Of their newest.
  Shelf shelf_;
  bool is_shelving_ = false;
  std::deque<Piece> ready_;
};

}  // namespace gpurec::reader
