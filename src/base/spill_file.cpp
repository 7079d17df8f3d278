#include "base/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/process.h"
#include "base/units.h"

namespace gpurec {
namespace {

constexpr size_t kHeldBytes = 4 * kMiB;

File CreateNameless() {
  std::string folder = EnvironmentValue("TMPDIR");
  // /tmp is often memory.
  if (folder.empty()) folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  std::string path = JoinPath(folder, "gpurec-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw SystemError("create a temporary file in " + folder, errno);
  unlink(path.c_str());
  return {descriptor, "a temporary file in " + folder};
}

}  // namespace

uint64_t SpillFile::Append(ByteView bytes) {
  if (newest_.size() >= kHeldBytes) Store();
  const uint64_t offset = stored_ + newest_.size();
  newest_.insert(newest_.end(), bytes.begin(), bytes.end());
  return offset;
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
  try {
    if (file_.descriptor() < 0) file_ = CreateNameless();
    file_.WriteAt(stored_, newest_);
  } catch (const SystemError& error) {
    throw Error(std::string(error.what()) + "; set TMPDIR to a folder with more room");
  }
  stored_ += newest_.size();
  newest_.clear();
}

}  // namespace gpurec
