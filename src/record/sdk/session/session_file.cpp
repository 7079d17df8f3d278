#include "record/sdk/session/session_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace gpurec::sdk {
namespace {

// The system hands out the lowest free number, so the program is slow to come to this one.
File WithHighNumber(const File& file) {
  constexpr int kUsualLimit = 1024;
  int descriptor = -1;
  for (const int lowest : {std::min(getdtablesize(), kUsualLimit) / 4 * 3, STDERR_FILENO + 1}) {
    if (descriptor < 0) descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, lowest);
  }
  if (descriptor < 0) throw SystemError("open " + file.path(), errno);
  return {descriptor, file.path()};
}

}  // namespace

SessionFile::SessionFile(const ring::RingDirectory& directory, const File& trace)
    : directory_(directory), trace_(WithHighNumber(trace)) {}

SessionFile::~SessionFile() {
  if (!IsOurs()) trace_.Disown();
}

void SessionFile::Append(ByteView bytes, uint64_t dropped) {
  Reclaim();
  sink_.Append(bytes, dropped);
}

std::optional<std::string> SessionFile::Mend() {
  // With nothing to write, there is no need to open a file while the program may be closing them.
  return IsOurs() ? sink_.Mend() : std::nullopt;
}

File SessionFile::Duplicate() {
  Reclaim();
  return WithHighNumber(trace_);
}

bool SessionFile::IsOurs() const {
  return FileIdentity::Of(trace_.descriptor()) == directory_.manifest().trace;
}

void SessionFile::Reclaim() {
  if (IsOurs()) return;
  trace_.Disown();
  const File found = File::Open(directory_.TracePath(), O_RDWR | O_NONBLOCK);
  trace_ = WithHighNumber(found);
  if (!IsOurs()) {
    trace_ = File();
    throw SystemError("find " + found.path() + " again", ESTALE);
  }
  trace_.TryLock();
}

}  // namespace gpurec::sdk
