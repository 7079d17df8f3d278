#include "show/export/sqlite/query.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gpurec::sqlite {
namespace {

Cell CellAt(sqlite3_stmt* statement, int index) {
  switch (sqlite3_column_type(statement, index)) {
    case SQLITE_NULL: return model::Null();
    case SQLITE_INTEGER: return int64_t{sqlite3_column_int64(statement, index)};
    case SQLITE_FLOAT: return sqlite3_column_double(statement, index);
    default: {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
      return std::string_view(text, static_cast<size_t>(sqlite3_column_bytes(statement, index)));
    }
  }
}

// Keeps a statement from opening files.
int Authorize(void* /*unused*/, int action, const char* /*first*/, const char* /*second*/,
              const char* /*database*/, const char* /*view*/) {
  return action == SQLITE_ATTACH || action == SQLITE_TRANSACTION ? SQLITE_DENY : SQLITE_OK;
}

}  // namespace

// Tables are found by name, since SQLite does not report one that is read only through USING.
Query::Query(const std::string& sql)
    : database_("", [sql](std::string_view table) { return ContainsInAnyCase(sql, table); }) {
  sqlite3_set_authorizer(database_.handle(), Authorize, nullptr);
  const char* rest = nullptr;
  query_ = database_.Prepare(sql, &rest);
  if (!query_ || database_.Prepare(rest) || sqlite3_stmt_readonly(query_.get()) == 0) {
    throw Error("a query is one statement that only reads, such as: SELECT * FROM gpu_ops LIMIT 5");
  }
}

std::vector<std::string> Query::ColumnNames() const {
  std::vector<std::string> names(static_cast<size_t>(sqlite3_column_count(query_.get())));
  for (int index = 0; std::string& name : names) name = sqlite3_column_name(query_.get(), index++);
  return names;
}

std::vector<std::string> Query::DistinctNames() const {
  std::vector<std::string> names;
  for (const std::string& stem : ColumnNames()) {
    std::string name = stem;
    for (int n = 2; std::ranges::count(names, name) > 0; ++n) name = stem + ":" + std::to_string(n);
    names.push_back(name);
  }
  return names;
}

std::optional<model::ColumnType> Query::DeclaredType(size_t column) const {
  const char* declared = sqlite3_column_decltype(query_.get(), static_cast<int>(column));
  const std::string_view type = declared != nullptr ? declared : "";
  if (type == "INTEGER") return model::ColumnType::kInteger;
  if (type == "REAL") return model::ColumnType::kReal;
  if (type == "TEXT") return model::ColumnType::kText;
  return std::nullopt;
}

void Query::GiveUpWhen(bool (*wanted)()) {
  constexpr int kInstructionsBetween = 100'000;
  const auto ask = [](void* function) { return int{reinterpret_cast<bool (*)()>(function)()}; };
  sqlite3_progress_handler(database_.handle(), kInstructionsBetween, ask,
                           reinterpret_cast<void*>(wanted));
}

void Query::Run(const model::Catalog& catalog,
                const std::function<void(std::span<const Cell>)>& visit) {
  database_.AddSmallTables(catalog);
  std::vector<Cell> cells(static_cast<size_t>(sqlite3_column_count(query_.get())));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(query_.get())) == SQLITE_ROW) {
    for (int index = 0; Cell& cell : cells) cell = CellAt(query_.get(), index++);
    visit(cells);
  }
  if (status != SQLITE_DONE) database_.Fail();
}

}  // namespace gpurec::sqlite
