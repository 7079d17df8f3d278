#pragma once

#include "base/file.h"

namespace gpurec::collector {

// Where the bytes of a trace go.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Stores all of `bytes`, or none and throws SystemError; they will then be offered again.
  // They tell of `dropped` events that no earlier bytes did.
  virtual void Append(ByteView bytes, uint64_t dropped) = 0;

  // If something else has destroyed what was stored, gets ready for a new segment and says what
  // happened. Throws SystemError.
  virtual std::optional<std::string> Mend() { return std::nullopt; }
};

// An empty file for a trace, locked against other recordings. Throws SystemError if none can be had
// there, and a plain Error if one is in the way.
File CreateTrace(const std::string& path, bool replace);

// Appends to a file from a given offset on.
// Ownership: borrows `file`.
class FileSink final : public Sink {
 public:
  FileSink(const File& file, uint64_t offset) : file_(file), offset_(offset) {}

  void Append(ByteView bytes, uint64_t dropped) override;

 private:
  const File& file_;
  uint64_t offset_;
};

}  // namespace gpurec::collector
