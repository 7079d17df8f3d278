#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "read/files/parse/remarks.h"
#include "read/files/parse/stamp.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpurec::imports {

// Someone else's SQLite file, which is never written to and never trusted: only stored columns of
// real tables are read, by a scan or by row id, so none of its SQL runs. A table or a column that
// it lacks reads as no rows or as NULL. A damaged table ends early, with a remark. Other failures
// throw Error. Ownership: borrows `remarks`. Threads: one at a time.
class Database {
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

 public:
  static constexpr int kMaxValueBytes = 1 << 20;

  using Columns = std::initializer_list<std::string_view>;

  // Valid until its query goes on. Columns count from 0, in the order they were asked for.
  class Row {
   public:
    Row() = default;  // All NULL.
    Row(sqlite3_stmt* statement, Remarks& remarks) : statement_(statement), remarks_(&remarks) {}

    std::optional<int64_t> Whole(int column) const;
    Stamp Time(int column) const { return Whole(column).value_or(kNever); }
    std::string_view Text(int column) const;
    std::string_view Blob(int column) const;  // Empty unless it is one.

   private:
    sqlite3_stmt* statement_ = nullptr;
    Remarks* remarks_ = nullptr;
  };

  // Finds the rows of one table by a column of whole numbers.
  // Ownership: borrows `database`.
  class Index {
   public:
    Index(Database& database, std::string_view table, std::string_view key, Columns columns);

    // All NULL if there is none.
    Row operator[](std::optional<int64_t> key);

   private:
    Database& database_;
    std::string table_;
    Statement statement_;
    std::optional<std::vector<std::pair<int64_t, int64_t>>> row_ids_;  // Unless the key is that.
  };

  // `progress` is told what share of the file has been read.
  Database(const std::string& path, uint64_t size, Remarks& remarks,
           std::function<void(double)> progress);

  bool Has(std::string_view table) const;
  bool Has(std::string_view table, std::string_view column);

  // In lower case.
  std::vector<std::string> TablesStartingWith(std::string_view start) const;

  void Scan(std::string_view table, Columns columns, const std::function<void(const Row&)>& take);

  // Scan, for a table of events, which is of no use if it lacks the first column.
  void ScanEvents(std::string_view table, Columns columns,
                  const std::function<void(const Row&)>& take);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  struct Table {
    std::vector<std::string> columns;  // In lower case.
    std::string row_id;                // The column that is the row id, if one is.
  };

  void Distrust();
  const Table& Describe(std::string_view table);
  Statement Prepare(const std::string& sql);
  Statement Select(std::string_view table, Columns columns, std::string_view rest);
  bool Step(sqlite3_stmt* statement, std::string_view table);
  void ReportProgress();

  uint64_t size_;
  Remarks& remarks_;
  std::function<void(double)> progress_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, Table> tables_;  // By name in lower case. Described when first used.
  uint64_t page_bytes_ = 0;
};

}  // namespace gpurec::imports
