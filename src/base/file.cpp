#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/error.h"

namespace gpurec {

std::optional<FileIdentity> FileIdentity::Of(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return FileIdentity{.device = status.st_dev, .inode = status.st_ino};
}

std::optional<FileIdentity> FileIdentity::Of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{.device = status.st_dev, .inode = status.st_ino};
}

File File::Open(std::string path, int flags, mode_t mode) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) {
    const int code = errno;
    throw SystemError(((flags & O_CREAT) != 0 ? "create " : "open ") + path, code);
  }
  return {descriptor, std::move(path)};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

struct stat File::Status() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw SystemError("examine " + path_, errno);
  return status;
}

FileIdentity File::Identity() const {
  const struct stat status = Status();
  return {.device = status.st_dev, .inode = status.st_ino};
}

// Some network file systems count no links at all.
bool File::IsDeleted() const {
  return Status().st_nlink == 0 && FileIdentity::Of(path_) != Identity();
}

size_t File::ReadAt(uint64_t offset, std::span<uint8_t> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done)));
    if (count < 0) throw SystemError("read " + path_, errno);
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  return done;
}

void File::WriteAt(uint64_t offset, ByteView bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
    if (count < 0) throw SystemError("write " + path_, errno);
    done += static_cast<size_t>(count);
  }
}

void File::Truncate(uint64_t size) const {
  if (TEMP_FAILURE_RETRY(ftruncate(descriptor_, static_cast<off_t>(size))) != 0) {
    throw SystemError("resize " + path_, errno);
  }
}

void File::Become(const File& other) const {
  if (dup3(other.descriptor_, descriptor_, O_CLOEXEC) < 0)
    throw SystemError("reopen " + path_, errno);
}

void File::CopyTo(uint64_t offset, uint64_t bytes, const File& to, uint64_t to_offset) const {
  Bytes buffer;
  for (uint64_t done = 0; done < bytes; done += buffer.size()) {
    buffer.resize(std::min<uint64_t>(bytes - done, size_t{1} << 18));
    if (ReadAt(offset + done, buffer) < buffer.size())
      throw SystemError("read all of " + path_, ENODATA);
    to.WriteAt(to_offset + done, buffer);
  }
}

void File::Reserve(uint64_t size) const {
  // In pieces: tmpfs undoes a call that a signal interrupts, so under a profiling timer one large
  // call would never finish.
  constexpr uint64_t kPiece = uint64_t{256} * 1024;
  for (uint64_t done = 0; done < size;) {
    const uint64_t piece = std::min(kPiece, size - done);
    const int code =
        posix_fallocate(descriptor_, static_cast<off_t>(done), static_cast<off_t>(piece));
    if (code == EINTR) continue;
    if (code != 0) throw SystemError("reserve space for " + path_, code);
    done += piece;
  }
}

bool File::TryLock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

bool File::IsLockedElsewhere() const {
  if (flock(descriptor_, LOCK_SH | LOCK_NB) != 0) return true;
  flock(descriptor_, LOCK_UN);
  return false;
}

std::optional<std::string> ReadSmallFile(const std::string& path, size_t limit) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (file.descriptor() < 0) return std::nullopt;
  std::string text;
  std::array<char, 4096> piece{};
  while (text.size() < limit) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        read(file.descriptor(), piece.data(), std::min(piece.size(), limit - text.size())));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    text.append(piece.data(), static_cast<size_t>(count));
  }
  return text;
}

void ReplaceFile(const std::string& path, std::string_view text) {
  const std::string draft = path + "." + std::to_string(getpid()) + ".part";
  try {
    File::Open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0666)
        .WriteAt(0, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
    if (std::rename(draft.c_str(), path.c_str()) != 0) throw SystemError("rename", errno);
  } catch (const SystemError& error) {
    unlink(draft.c_str());
    throw SystemError("write " + path, error.code());
  }
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  const auto close_directory = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_directory)> directory(opendir(path.c_str()));
  if (!directory) return names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

uint64_t FreeSpace(const std::string& directory) {
  struct statvfs status{};
  if (access(directory.c_str(), W_OK) != 0 || statvfs(directory.c_str(), &status) != 0) return 0;
  const bool unlimited = status.f_blocks == 0;
  return unlimited ? UINT64_MAX : uint64_t{status.f_bavail} * status.f_frsize;
}

std::string JoinPath(std::string_view directory, std::string_view name) {
  return std::string(directory).append(directory.ends_with('/') ? "" : "/").append(name);
}

std::string DirectoryOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string BaseName(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

}  // namespace gpurec
