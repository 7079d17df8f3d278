#pragma once

#include "base/file.h"

namespace gpurec {

// Bytes that are too many to keep in memory. All but the newest are in a file with no name, under
// TMPDIR or /var/tmp, which is made only when it is needed. Failures throw Error.
// Threads: one at a time.
class SpillFile {
 public:
  // Returns where they start.
  uint64_t Append(ByteView bytes);

  // For both, the range must lie within what one call appended.
  void Read(uint64_t offset, std::span<uint8_t> into) const;
  void Overwrite(uint64_t offset, ByteView bytes);

 private:
  void Store();

  File file_;
  uint64_t stored_ = 0;
  Bytes newest_;
};

}  // namespace gpurec
