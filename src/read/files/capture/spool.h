#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace gpurec::imports {

// A new, private file in $TMPDIR, or else /var/tmp or /tmp. The caller removes it. Throws Error.
File CreateTemporary();

// Appends to such a file. Throws Error.
void WriteTemporary(const File& file, uint64_t offset, ByteView bytes);

// Keeps blocks of bytes: the first few MB in memory, and the rest in a file with no name.
// Threads: one at a time.
class Spool {
 public:
  struct Place {
    uint64_t offset = 0;
    uint32_t size = 0;
    bool in_file = false;
  };

  Place Append(ByteView bytes);
  Bytes Read(const Place& place) const;

 private:
  Bytes memory_;
  std::optional<File> file_;
  uint64_t file_size_ = 0;
};

}  // namespace gpurec::imports
