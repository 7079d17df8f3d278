#pragma once

#include "base/file.h"
#include "base/units.h"

namespace gpurec {

// A new, private file in $TMPDIR, or else /var/tmp or /tmp. The caller removes it. Throws Error.
File CreateTemporary();

// Writes to such a file. Throws Error.
void WriteTemporary(const File& file, uint64_t offset, ByteView bytes);

// Bytes that are too many to keep in memory. All but the newest are in a temporary file with no
// name, which is made only when it is needed. Failures throw Error.
// Threads: one at a time.
class SpillFile {
 public:
  static constexpr size_t kRoomy = 16 * kMiB;

  struct Place {
    uint64_t offset = 0;
    size_t size = 0;
  };

  SpillFile() = default;
  explicit SpillFile(size_t held_bytes) : held_bytes_(held_bytes) {}

  Place Append(ByteView bytes);
  Bytes Read(const Place& place) const;

  // For both, the range must lie within what one call appended.
  void Read(uint64_t offset, std::span<uint8_t> into) const;
  void Overwrite(uint64_t offset, ByteView bytes);

 private:
  void Store();

  size_t held_bytes_ = 4 * kMiB;
  File file_;
  uint64_t stored_ = 0;
  Bytes newest_;
};

}  // namespace gpurec
