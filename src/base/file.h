#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

// Tells a file from its copies, and follows it through a rename.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;

  // Nothing if there is no such file.
  static std::optional<FileIdentity> Of(int descriptor);
  static std::optional<FileIdentity> Of(const std::string& path);

  bool operator==(const FileIdentity&) const = default;
};

// An open file, closed on exec. Failures throw SystemError.
// Ownership: owns the descriptor.
// Threads: any; it keeps no position.
class File {
 public:
  // `flags` and `mode` are those of open(2).
  static File Open(std::string path, int flags, mode_t mode = 0);

  File() = default;

  // Adopts `descriptor`.
  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }

  // Forgets the descriptor, and does not close it.
  void Disown() { descriptor_ = -1; }

  struct stat Status() const;
  uint64_t Size() const { return static_cast<uint64_t>(Status().st_size); }
  FileIdentity Identity() const;
  bool IsDeleted() const;

  // Returns how much was read, which is less than asked only at the end of the file.
  size_t ReadAt(uint64_t offset, std::span<uint8_t> into) const;
  void WriteAt(uint64_t offset, ByteView bytes) const;
  void Truncate(uint64_t size) const;

  // From now on this is the same open file as `other`, under its own path and descriptor.
  void Become(const File& other) const;

  // Copies `bytes` from `offset` to `to_offset` in another file.
  void CopyTo(uint64_t offset, uint64_t bytes, const File& to, uint64_t to_offset) const;

  // Takes the space now, so that a later store through a mapping cannot raise SIGBUS.
  void Reserve(uint64_t size) const;

  // An exclusive lock, held until the last descriptor *and mapping* of this open file is gone.
  bool TryLock() const;

  // Whether another open file holds that lock.
  bool IsLockedElsewhere() const;

 private:
  int descriptor_ = -1;
  std::string path_;
};

// The start of a file such as those under /proc, or nothing if it cannot be read.
std::optional<std::string> ReadSmallFile(const std::string& path, size_t limit = size_t{1} << 20);

// Gives the file its whole text in one step. Throws SystemError, and then leaves it as it was.
void ReplaceFile(const std::string& path, std::string_view text);

// The names in a directory, in no order. Empty if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

// Bytes that this user may still store in `directory`; 0 if it cannot be written.
uint64_t FreeSpace(const std::string& directory);

std::string JoinPath(std::string_view directory, std::string_view name);
std::string DirectoryOf(std::string_view path);
std::string BaseName(std::string_view path);

}  // namespace gpurec
