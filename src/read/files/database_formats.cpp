#include <unistd.h>

#include <utility>

#include "base/spill_file.h"
#include "read/files/capture/formats.h"
#include "read/files/parse/database.h"
#include "read/files/parse/refusal.h"

namespace gpurec::imports {
namespace {

// SQLite needs a file with a name.
class Unpacked {
 public:
  Unpacked() = default;
  Unpacked(const Unpacked&) = delete;
  Unpacked& operator=(const Unpacked&) = delete;
  ~Unpacked() { Unlink(); }

  const File& Fill(Reader& content) {
    std::vector<char> block(kMiB);
    for (uint64_t offset = 0, size = block.size(); size == block.size(); offset += size) {
      size = content.Fill(block);
      WriteTemporary(file_, offset, {reinterpret_cast<const uint8_t*>(block.data()), size});
    }
    return file_;
  }

  void Unlink() {
    if (std::exchange(linked_, false)) unlink(file_.path().c_str());
  }

 private:
  File file_ = CreateTemporary();
  bool linked_ = true;
};

// To replay a journal would be to write to the user's file.
void CheckForJournal(const std::string& path, Remarks& remarks) {
  for (const char* ending : {"-wal", "-journal"}) {
    struct stat status{};
    if (stat((path + ending).c_str(), &status) != 0 || status.st_size == 0) continue;
    remarks.Say(Harm::kDamaged, "it is still being written, or its writer died, and what is in " +
                                    BaseName(path) + ending +
                                    " was not read; opening it once with sqlite3 mends that");
  }
}

}  // namespace

void ReadDatabase(Reader& content, const File* file, Capture& capture,
                  const std::function<void(double)>& progress) {
  std::optional<Unpacked> unpacked;
  if (file == nullptr) file = &unpacked.emplace().Fill(content);
  Database database(file->path(), file->Size(), capture.remarks, progress);
  if (unpacked) unpacked->Unlink();
  CheckForJournal(file->path(), capture.remarks);
  if (!ReadNsys(database, capture) && !ReadRocpd(database, capture) &&
      !ReadRpd(database, capture)) {
    throw NotATrace(
        "is an SQLite database, but not one from Nsight Systems, rocprofv3 or rocmProfileData");
  }
}

}  // namespace gpurec::imports
