#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/tables.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpurec::sqlite {

// A blob comes as text.
using Cell = model::Value;

// One SQL query over the model's tables. It is compiled first, so that a mistake is told at once
// and only the tables that it names are loaded, into a temporary file. Failures throw Error.
// Threads: one at a time.
class Query final : public model::Consumer {
 public:
  // Refuses anything but one statement that only reads.
  explicit Query(std::string sql);

  void OnRows(model::Batch batch) override;

  std::vector<std::string> ColumnNames() const;

  // Loads the small tables and runs the query. A row is valid for one call of `visit`.
  void Run(const model::Catalog& catalog, const std::function<void(std::span<const Cell>)>& visit);

 private:
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  template <class Row>
  void Create();
  template <class Rows>
  void Insert(const Rows& rows);
  void Compile();
  Statement Prepare(const std::string& sql, const char** rest = nullptr);
  void Execute(const std::string& sql);
  [[noreturn]] void Fail() const;

  std::string sql_;
  std::unique_ptr<sqlite3, Close> database_;
  std::string table_names_;
  Statement query_;
};

}  // namespace gpurec::sqlite
