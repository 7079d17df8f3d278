#pragma once

#include <functional>
#include <memory>
#include <string>

#include "read/model/tables/tables.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpurec::sqlite {

// A new SQLite database that takes the model's tables. Failures throw Error.
// Threads: one at a time.
class Database final : public model::Consumer, public model::AnswerConsumer {
 public:
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;
  using TableFilter = std::function<bool(std::string_view table)>;

  // With no `path` it is temporary. A table that is not `wanted` stays empty.
  explicit Database(const std::string& path, TableFilter wanted = {});

  void OnRows(model::Batch batch) override;
  bool Wants(std::string_view table) const override { return !wanted_ || wanted_(table); }
  void OnIdle(model::Rows<model::IdlePart> rows) override;
  void OnSteps(model::Rows<model::StepRow> rows) override;
  void OnCounters(model::Rows<model::CounterRow> rows) override;
  void AddSmallTables(const model::Catalog& catalog);
  void Commit() { Execute("COMMIT"); }

  // Null if `sql` has no statement.
  Statement Prepare(const std::string& sql, const char** rest = nullptr);

  // Throws what the last call to SQLite failed with.
  [[noreturn]] void Fail() const;

  sqlite3* handle() const { return database_.get(); }

 private:
  template <class Row>
  void Create();
  template <class Rows>
  void Insert(const Rows& rows);
  void Execute(const std::string& sql);

  bool is_temporary_;
  TableFilter wanted_;
  std::unique_ptr<sqlite3, Close> database_;
  std::string table_names_;
};

}  // namespace gpurec::sqlite
