#include "cli/watch/board.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/process.h"

namespace gpurec::cli {
namespace {

constexpr size_t kMostNotices = 16;
constexpr int kTries = 50;
constexpr auto kBetweenTries = std::chrono::milliseconds(2);

// A rank that is stopped while it has the lock must not hold up the others.
File OpenLocked(const std::string& path, int flags) {
  File file = File::Open(path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0666);
  for (int tries = 0; tries < kTries && !file.TryLock(); ++tries)
    std::this_thread::sleep_for(kBetweenTries);
  return file;
}

std::span<uint8_t> BytesOf(std::vector<Notice>& notices) {
  return {reinterpret_cast<uint8_t*>(notices.data()), notices.size() * sizeof(Notice)};
}

std::vector<Notice> ReadNotices(const File& file) {
  std::vector<Notice> notices(kMostNotices);
  notices.resize(file.ReadAt(0, BytesOf(notices)) / sizeof(Notice));
  return notices;
}

}  // namespace

Board::Board(const std::string& folder, Time since)
    : path_(JoinPath(folder, ".gpurec-ranks-" + HostName())), since_(since) {}

bool Board::IsNew(const Notice& notice) {
  if (seen_.size() > 4 * kMostNotices) seen_.erase(seen_.begin());
  return notice.to > since_ && seen_.emplace(notice.to, notice.run).second;
}

Notice Board::Post(const Notice& notice) {
  try {
    const File file = OpenLocked(path_, O_CREAT);
    std::vector<Notice> notices = ReadNotices(file);
    for (const Notice& earlier : notices) {
      if (earlier.Covers(notice.end) && IsNew(earlier)) return earlier;
    }
    if (notices.size() == kMostNotices) notices.erase(notices.begin());
    notices.push_back(notice);
    IsNew(notice);
    file.WriteAt(0, BytesOf(notices));
  } catch (const Error&) {
    return notice;  // The save will fail likewise, and say so.
  }
  return notice;
}

std::vector<Notice> Board::TakeNew() {
  if (!FileIdentity::Of(path_)) return {};
  try {
    std::vector<Notice> notices = ReadNotices(OpenLocked(path_, 0));
    std::erase_if(notices, [this](const Notice& notice) { return !IsNew(notice); });
    return notices;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace gpurec::cli
