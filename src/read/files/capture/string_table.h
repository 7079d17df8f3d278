#pragma once

#include <unordered_map>

#include "read/files/capture/capture.h"
#include "read/files/parse/database.h"

namespace gpurec::imports {

// A table of texts that the rows of others refer to by its column `id`.
// Ownership: borrows `database` and `capture`.
class StringTable {
 public:
  StringTable(Database& database, std::string_view table, std::string_view column, Capture& capture)
      : index_(database, table, "id", {column, "id"}), capture_(capture) {}

  // Valid until the next call.
  std::string_view Text(std::optional<int64_t> id);

  // Looks each id up only once.
  event::NameId Name(std::optional<int64_t> id);

 private:
  Database::Index index_;
  Capture& capture_;
  std::unordered_map<int64_t, event::NameId> names_;
};

}  // namespace gpurec::imports
