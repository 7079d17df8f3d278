#include "read/files/parse/database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "read/files/parse/decimal.h"
#include "read/files/parse/lower_case.h"

namespace gpurec::imports {
namespace {

constexpr std::string_view kRowId = "_rowid_";
constexpr uint64_t kRowsPerReport = 8192;

// Pages that point to one another can make a small file yield rows without end.
constexpr uint64_t kSmallestRowBytes = 4;

constexpr Flaw kRounded{Harm::kLeftOut,
                        "numbers were stored as floating point and may have lost digits; use the "
                        "file that the profiler wrote"};

std::string Quoted(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Immutable, so that SQLite takes no lock and makes no file beside it.
std::string UriOf(const std::string& path) {
  std::string uri = "file:";
  for (const char c : path) uri += fmt::format("%{:02x}", static_cast<uint8_t>(c));
  return uri + "?immutable=1";
}

}  // namespace

void Database::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

std::optional<int64_t> Database::Row::Whole(int column) const {
  if (statement_ == nullptr) return std::nullopt;
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_NULL: return std::nullopt;
    case SQLITE_INTEGER: return sqlite3_column_int64(statement_, column);
    case SQLITE_FLOAT:  // As a table with NULLs becomes on its way through pandas.
      if (std::abs(sqlite3_column_double(statement_, column)) >= 0x1p53) remarks_->Count(kRounded);
      return sqlite3_column_int64(statement_, column);
    default: return ParseWhole(Text(column));
  }
}

std::string_view Database::Row::Blob(int column) const {
  if (statement_ == nullptr || sqlite3_column_type(statement_, column) != SQLITE_BLOB) return {};
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

std::string_view Database::Row::Text(int column) const {
  if (statement_ == nullptr) return {};
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (text == nullptr) return {};
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Index::Index(Database& database, std::string_view table, std::string_view key,
                       Columns columns)
    : database_(database), table_(table) {
  if (!database.Has(table, key)) return;
  statement_ = database.Select(table, columns, " WHERE _rowid_ = ?");
  if (database.Describe(table).row_id == LowerCase(key)) return;
  auto& row_ids = row_ids_.emplace();
  database.Scan(table, {key, kRowId}, [&](const Row& row) {
    if (const auto value = row.Whole(0)) row_ids.emplace_back(*value, row.Whole(1).value_or(0));
  });
  std::ranges::sort(row_ids);
}

Database::Row Database::Index::operator[](std::optional<int64_t> key) {
  if (!statement_ || !key) return {};
  if (row_ids_) {
    const auto found = std::ranges::lower_bound(*row_ids_, std::pair(*key, INT64_MIN));
    if (found == row_ids_->end() || found->first != *key) return {};
    key = found->second;
  }
  sqlite3_reset(statement_.get());
  sqlite3_bind_int64(statement_.get(), 1, *key);
  return database_.Step(statement_.get(), table_) ? Row(statement_.get(), database_.remarks_)
                                                  : Row();
}

Database::Database(const std::string& path, uint64_t size, Remarks& remarks,
                   std::function<void(double)> progress)
    : size_(size), remarks_(remarks), progress_(std::move(progress)) {
  sqlite3* connection = nullptr;
  const int result =
      sqlite3_open_v2(UriOf(path).c_str(), &connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (result != SQLITE_OK) throw Error(sqlite3_errstr(result));
  Distrust();

  const Statement page_size = Prepare("PRAGMA page_size");
  if (sqlite3_step(page_size.get()) == SQLITE_ROW)
    page_bytes_ = Unsigned(Row(page_size.get(), remarks).Whole(0));
  const Statement names =
      Prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
  while (Step(names.get(), "of tables")) tables_[LowerCase(Row(names.get(), remarks).Text(0))];
}

bool Database::Has(std::string_view table) const { return tables_.contains(LowerCase(table)); }

bool Database::Has(std::string_view table, std::string_view column) {
  return Has(table) && std::ranges::count(Describe(table).columns, LowerCase(column)) > 0;
}

std::vector<std::string> Database::TablesStartingWith(std::string_view start) const {
  std::vector<std::string> names;
  for (const auto& [name, table] : tables_) {
    if (name.starts_with(start)) names.push_back(name);
  }
  return names;
}

void Database::Scan(std::string_view table, Columns columns,
                    const std::function<void(const Row&)>& take) {
  if (!Has(table)) return;
  const Statement statement = Select(table, columns, " NOT INDEXED");
  for (uint64_t count = 1; Step(statement.get(), table); ++count) {
    if (count > size_ / kSmallestRowBytes) {
      throw Error(fmt::format(
          "its table {} has more rows than the file has room for; export it again", table));
    }
    if (count % kRowsPerReport == 0) ReportProgress();
    take(Row(statement.get(), remarks_));
  }
}

void Database::ScanEvents(std::string_view table, Columns columns,
                          const std::function<void(const Row&)>& take) {
  if (Has(table) && !Has(table, *columns.begin())) {
    remarks_.Say(Harm::kDamaged, fmt::format("its table {} has no column {}, and was skipped",
                                             table, *columns.begin()));
    return;
  }
  Scan(table, columns, take);
}

// As https://sqlite.org/security.html advises.
void Database::Distrust() {
  sqlite3* connection = connection_.get();
  sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_TRIGGER}) {
    sqlite3_db_config(connection, feature, 0, nullptr);
  }
  sqlite3_drop_modules(connection, nullptr);
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, kMaxValueBytes);
  sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_exec(connection, "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0; BEGIN", nullptr,
               nullptr, nullptr);
}

const Database::Table& Database::Describe(std::string_view table) {
  Table& known = tables_.at(LowerCase(table));
  if (!known.columns.empty()) return known;
  const Statement statement =
      Prepare("PRAGMA table_info(" + Quoted(table) + ")");  // Leaves out generated ones.
  int keys = 0;
  while (Step(statement.get(), table)) {
    const Row row(statement.get(), remarks_);
    known.columns.push_back(LowerCase(row.Text(1)));
    if (row.Whole(5) == 0) continue;
    known.row_id = ++keys == 1 && LowerCase(row.Text(2)) == "integer" ? known.columns.back() : "";
  }
  return known;
}

Database::Statement Database::Prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    throw Error(fmt::format("SQLite says \"{}\"; if it is a copy, copy it again",
                            sqlite3_errmsg(connection_.get())));
  }
  return Statement(statement);
}

Database::Statement Database::Select(std::string_view table, Columns columns,
                                     std::string_view rest) {
  std::string list;
  for (const std::string_view column : columns) {
    if (!list.empty()) list += ", ";
    list += column == kRowId || Has(table, column) ? Quoted(column) : "NULL";
  }
  return Prepare(fmt::format("SELECT {} FROM {}{}", list, Quoted(table), rest));
}

bool Database::Step(sqlite3_stmt* statement, std::string_view table) {
  const int result = sqlite3_step(statement);
  if (result == SQLITE_TOOBIG) {
    throw Error(
        fmt::format("its table {} has a value of more than 1 MiB; no name is that long", table));
  }
  if (result != SQLITE_ROW && result != SQLITE_DONE) {
    remarks_.Say(Harm::kDamaged,
                 fmt::format("its table {} could be read only in part ({}); export it again", table,
                             sqlite3_errstr(result)));
  }
  return result == SQLITE_ROW;
}

void Database::ReportProgress() {
  int pages = 0;
  int unused = 0;
  sqlite3_db_status(connection_.get(), SQLITE_DBSTATUS_CACHE_MISS, &pages, &unused, 0);
  progress_(std::min(1.0, pages * static_cast<double>(page_bytes_) / static_cast<double>(size_)));
}

}  // namespace gpurec::imports
