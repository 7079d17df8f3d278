// Feeds the importers. A fuzzer cannot guess its way into an SQLite file or an archive, so an input
// that is SQL is run, and the database that it makes is read whole and then with a byte changed.
// Any other input is read as it is, in a tar archive, or packed.

#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/spill_file.h"
#include "support/harness.h"
#include "trace/format/compression.h"

namespace gpurec {
namespace {

void Read(ByteView bytes) {
  const File file = CreateTemporary();
  file.WriteAt(0, bytes);
  try {
    const testing::Tables tables = testing::ReadPath(file.path());
    for (const model::Run& run : tables.catalog.runs) {
      // What an importer writes must make sense to the reader.
      if (!run.imported_from.empty() && run.damaged_bytes > 0) std::abort();
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a fine answer.
  }
  unlink(file.path().c_str());
}

int AllowTablesOnly(void* /*unused*/, int action, const char* /*first*/, const char* /*second*/,
                    const char* /*database*/, const char* /*trigger*/) {
  const bool unbounded = action == SQLITE_ATTACH || action == SQLITE_PRAGMA ||
                         action == SQLITE_RECURSIVE || action == SQLITE_FUNCTION;
  return unbounded ? SQLITE_DENY : SQLITE_OK;
}

Bytes AsDatabase(const std::string& sql) {
  sqlite3* connection = nullptr;
  sqlite3_open(":memory:", &connection);
  sqlite3_exec(connection, "PRAGMA page_size = 512", nullptr, nullptr, nullptr);
  sqlite3_set_authorizer(connection, AllowTablesOnly, nullptr);
  sqlite3_exec(connection, sql.c_str(), nullptr, nullptr, nullptr);
  sqlite3_set_authorizer(connection, nullptr, nullptr);
  sqlite3_int64 size = 0;
  uint8_t* image = sqlite3_serialize(connection, "main", &size, 0);
  Bytes bytes(image, image + std::max<sqlite3_int64>(size, 0));
  sqlite3_free(image);
  sqlite3_close(connection);
  return bytes;
}

Bytes AsArchive(ByteView input) {
  Bytes archive(512);
  std::ranges::copy(std::string_view("777777"), &archive[124]);
  std::ranges::copy(std::string_view("ustar"), &archive[257]);
  archive.insert(archive.end(), input.begin(), input.end());
  return archive;
}

}  // namespace
}  // namespace gpurec

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpurec;
  const ByteView input(data, size);
  const std::string text(input.begin(), input.end());
  const size_t choice = std::hash<std::string>()(text);
  if (text.find("CREATE TABLE") != std::string::npos) {
    Bytes database = AsDatabase(text);
    if (database.empty()) return 0;
    Read(database);
    database[choice % database.size()] ^= static_cast<uint8_t>(choice >> 32);
    Read(database);
  } else if (choice % 8 == 0) {
    Read(AsArchive(input));
  } else if (choice % 8 == 1) {
    Read(format::Compress(input, {}));
  } else {
    Read(input);
  }
  return 0;
}
