#pragma once

#include <deque>
#include <map>
#include <optional>

#include "show/reader/arrow.h"
#include "show/reader/shelf.h"
#include "show/request/input.h"

namespace gpurec::reader {

// Every table of the model. They never move.
const std::vector<TableShape>& TableShapes();

// Throws Error, which lists them, if there is none of that name.
const TableShape& ShapeOf(std::string_view name);

// One reading of some traces, which gives their rows in batches as they are asked for. Only the
// first rank of each table comes as it is read. The others are shelved, and come at the end.
// Failures throw Error.
// Threads: one at a time.
class Scan final : private model::Consumer, private model::AnswerConsumer {
 public:
  // Of one table, or if that is null, of all, with each rank's rows apart.
  Scan(report::Input input, const TableShape* only);

  std::optional<Piece> Next();

  // As far as it has been read.
  const model::Catalog& catalog() const { return *catalog_; }

 private:
  void OnRows(model::Batch batch) override;
  bool Wants(std::string_view table) const override {
    return only_ == nullptr || only_->name == table;
  }
  void OnIdle(model::Rows<model::IdlePart> rows) override;
  void OnSteps(model::Rows<model::StepRow> rows) override;
  void OnCounters(model::Rows<model::CounterRow> rows) override;
  template <class Rows>
  void Add(const Rows& rows);
  std::optional<uint32_t> RankOf(const model::Value& process) const;

  report::Input input_;
  const TableShape* only_;
  analysis::Answerer answerer_;
  analysis::Narrower narrower_;
  files::Reader reader_;
  const model::Catalog* catalog_ = &reader_.catalog();
  bool done_ = false;
  std::map<const TableShape*, Piece> filling_;
  Shelf shelf_;
  std::deque<Piece> ready_;
};

}  // namespace gpurec::reader
