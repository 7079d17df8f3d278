#include "base/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/process.h"

namespace gpurec {
namespace {

[[noreturn]] void AskForRoom(const SystemError& error) {
  throw Error(std::string(error.what()) + "; set TMPDIR to a folder with more room");
}

}  // namespace

File CreateTemporary() {
  std::string folder = EnvironmentValue("TMPDIR");
  // /tmp is often memory, which is what we are short of.
  if (folder.empty()) folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  std::string path = JoinPath(folder, "gpurec-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) AskForRoom(SystemError("create a temporary file in " + folder, errno));
  return {descriptor, path};
}

void WriteTemporary(const File& file, uint64_t offset, ByteView bytes) {
  try {
    file.WriteAt(offset, bytes);
  } catch (const SystemError& error) {
    AskForRoom(error);
  }
}

SpillFile::Place SpillFile::Append(ByteView bytes) {
  if (!newest_.empty() && newest_.size() + bytes.size() > held_bytes_) Store();
  const Place place{.offset = stored_ + newest_.size(), .size = bytes.size()};
  newest_.insert(newest_.end(), bytes.begin(), bytes.end());
  return place;
}

Bytes SpillFile::Read(const Place& place) const {
  Bytes bytes(place.size);
  Read(place.offset, bytes);
  return bytes;
}

void SpillFile::Read(uint64_t offset, std::span<uint8_t> into) const {
  if (offset < stored_) {
    file_.ReadAt(offset, into);
  } else {
    std::ranges::copy(std::span(newest_).subspan(offset - stored_, into.size()), into.begin());
  }
}

void SpillFile::Overwrite(uint64_t offset, ByteView bytes) {
  if (offset < stored_) {
    file_.WriteAt(offset, bytes);
  } else {
    std::ranges::copy(bytes, std::span(newest_).subspan(offset - stored_).begin());
  }
}

void SpillFile::Store() {
  if (file_.descriptor() < 0) {
    file_ = CreateTemporary();
    unlink(file_.path().c_str());
  }
  WriteTemporary(file_, stored_, newest_);
  stored_ += newest_.size();
  newest_.clear();
}

}  // namespace gpurec
