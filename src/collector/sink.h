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
  virtual void Append(ByteView bytes) = 0;
};

// Appends to a file from a given offset on.
// Ownership: borrows `file`.
class FileSink final : public Sink {
 public:
  FileSink(const File& file, uint64_t offset) : file_(file), offset_(offset) {}

  void Append(ByteView bytes) override;

 private:
  const File& file_;
  uint64_t offset_;
};

}  // namespace gpurec::collector
