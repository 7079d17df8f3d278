#include "export/sqlite/query.h"

#include <sqlite3.h>

#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gpurec::sqlite {
namespace {

const char* SqlType(model::ColumnType type) {
  if (type == model::ColumnType::kText) return " TEXT";
  return type == model::ColumnType::kReal ? " REAL" : " INTEGER";
}

int Bind(sqlite3_stmt* statement, int index, const model::Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, index, *real);
  }
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, index);
}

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

void Query::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }
void Query::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

template <class Row>
void Query::Create() {
  const model::Table<Row>& table = model::TableOf<Row>();
  std::string columns;
  for (const auto& column : table.columns) {
    columns += (columns.empty() ? "" : ", ") + std::string(column.name) + SqlType(column.type);
  }
  Execute("CREATE TABLE " + std::string(table.name) + " (" + columns + ")");
  table_names_ += (table_names_.empty() ? "" : ", ") + std::string(table.name);
}

template <class Rows>
void Query::Insert(const Rows& rows) {
  const auto& table = model::TableOf<typename Rows::value_type>();
  // Not by asking SQLite, which does not report a table that is read only through USING.
  if (!ContainsInAnyCase(sql_, table.name)) return;
  std::string slots = "?";
  for (size_t column = 1; column < table.columns.size(); ++column) slots += ", ?";
  const Statement insert =
      Prepare("INSERT INTO " + std::string(table.name) + " VALUES (" + slots + ")");
  for (const auto& row : rows) {
    int index = 0;
    for (const auto& column : table.columns) Bind(insert.get(), ++index, column.get(row));
    if (sqlite3_step(insert.get()) != SQLITE_DONE) Fail();
    sqlite3_reset(insert.get());
  }
}

Query::Query(std::string sql) : sql_(std::move(sql)) {
  sqlite3* database = nullptr;
  const int status =
      sqlite3_open_v2("", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) Fail();
  Execute("PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; BEGIN");
  const auto create = [this]<class Rows>(const Rows& /*none*/) {
    Create<typename Rows::value_type>();
  };
  model::ForEachLargeTable(create);
  model::ForEachSmallTable(model::Catalog(), create);
  Compile();
}

void Query::Compile() {
  sqlite3_set_authorizer(database_.get(), Authorize, nullptr);
  const char* rest = nullptr;
  query_ = Prepare(sql_, &rest);
  if (!query_ || Prepare(rest) || sqlite3_stmt_readonly(query_.get()) == 0) {
    throw Error("a query is one statement that only reads, such as: SELECT * FROM gpu_ops LIMIT 5");
  }
}

void Query::OnRows(model::Batch batch) {
  std::visit([this](auto rows) { Insert(rows); }, batch);
}

std::vector<std::string> Query::ColumnNames() const {
  std::vector<std::string> names(static_cast<size_t>(sqlite3_column_count(query_.get())));
  for (int index = 0; std::string& name : names) name = sqlite3_column_name(query_.get(), index++);
  return names;
}

void Query::Run(const model::Catalog& catalog,
                const std::function<void(std::span<const Cell>)>& visit) {
  model::ForEachSmallTable(catalog, [this](const auto& rows) { Insert(rows); });
  std::vector<Cell> cells(static_cast<size_t>(sqlite3_column_count(query_.get())));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(query_.get())) == SQLITE_ROW) {
    for (int index = 0; Cell& cell : cells) cell = CellAt(query_.get(), index++);
    visit(cells);
  }
  if (status != SQLITE_DONE) Fail();
}

Query::Statement Query::Prepare(const std::string& sql, const char** rest) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, rest) != SQLITE_OK) Fail();
  return Statement(statement);
}

void Query::Execute(const std::string& sql) {
  if (sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) Fail();
}

void Query::Fail() const {
  const int code = sqlite3_errcode(database_.get());
  const std::string cause = std::string("SQL: ") + sqlite3_errmsg(database_.get());
  if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN) {
    throw Error(cause + "; set TMPDIR to a place with more room");
  }
  throw Error(cause + "; the tables are " + table_names_ +
              ", and PRAGMA table_info(gpu_ops) lists the columns of one");
}

}  // namespace gpurec::sqlite
