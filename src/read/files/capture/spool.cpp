#include "read/files/capture/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace gpurec::imports {
namespace {

constexpr size_t kMemoryBytes = 16 * kMiB;
constexpr std::string_view kRemedy = "; set TMPDIR to a folder with room";

// /tmp is often in memory, which is what we are short of.
std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

}  // namespace

File CreateTemporary() {
  const std::string folder = TemporaryFolder();
  std::string path = JoinPath(folder, "gpurec-import-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) {
    const std::string cause = ErrnoText(errno);
    throw Error(("cannot make a file in " + folder + ": " + cause).append(kRemedy));
  }
  return {descriptor, path};
}

void WriteTemporary(const File& file, uint64_t offset, ByteView bytes) {
  try {
    file.WriteAt(offset, bytes);
  } catch (const SystemError& error) {
    throw Error(std::string(error.what()).append(kRemedy));
  }
}

Spool::Place Spool::Append(ByteView bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  if (memory_.size() + size <= kMemoryBytes) {
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
    return {.offset = memory_.size() - size, .size = size};
  }
  if (!file_) unlink(file_.emplace(CreateTemporary()).path().c_str());
  WriteTemporary(*file_, file_size_, bytes);
  return {.offset = std::exchange(file_size_, file_size_ + size), .size = size, .in_file = true};
}

Bytes Spool::Read(const Place& place) const {
  if (!place.in_file || !file_) {
    const ByteView bytes = ByteView(memory_).subspan(place.offset, place.size);
    return {bytes.begin(), bytes.end()};
  }
  Bytes bytes(place.size);
  file_->ReadAt(place.offset, bytes);
  return bytes;
}

}  // namespace gpurec::imports
