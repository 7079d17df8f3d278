#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "show/export/sqlite/database.h"

namespace gpurec::sqlite {

// A blob comes as text.
using Cell = model::Value;

// One SQL query over the model's tables. It is compiled first, so that a mistake is told at once
// and only the tables that it names are loaded, into a temporary file. Failures throw Error.
// Threads: one at a time.
class Query {
 public:
  // Refuses anything but one statement that only reads.
  explicit Query(const std::string& sql);

  // To read the traces into.
  Database& database() { return database_; }

  std::vector<std::string> ColumnNames() const;

  // The same, where two columns of one name, as in a join, are "id" and "id:2".
  std::vector<std::string> DistinctNames() const;

  // Nothing for a column that is an expression, whose values may be of any types.
  std::optional<model::ColumnType> DeclaredType(size_t column) const;

  // Run fails soon after this returns true. It must not throw.
  void GiveUpWhen(bool (*wanted)());

  // Loads the small tables and runs the query. A row is valid for one call of `visit`.
  void Run(const model::Catalog& catalog, const std::function<void(std::span<const Cell>)>& visit);

 private:
  Database database_;
  Database::Statement query_;
};

}  // namespace gpurec::sqlite
