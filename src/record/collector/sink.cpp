#include "record/collector/sink.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"

namespace gpurec::collector {

File CreateTrace(const std::string& path, bool replace) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw SystemError("write a trace to " + path + ", which is not a regular file",
                      S_ISDIR(status.st_mode) ? EISDIR : ESPIPE);
  }
  try {
    File file = File::Open(path, O_RDWR | O_CREAT | (replace ? 0 : O_EXCL), 0666);
    // Where the file system has no locks, we do without this check.
    if (!file.TryLock() && errno == EWOULDBLOCK) {
      throw Error(path + " is being recorded");
    }
    file.Truncate(0);
    return file;
  } catch (const SystemError& error) {
    if (error.code() != EEXIST) throw;
    throw Error(path + " exists");
  }
}

void FileSink::Append(ByteView bytes, uint64_t /*dropped*/) {
  try {
    file_.WriteAt(offset_, bytes);
  } catch (const SystemError&) {
    if (file_.Size() > offset_) file_.Truncate(offset_);
    throw;
  }
  offset_ += bytes.size();
}

}  // namespace gpurec::collector
