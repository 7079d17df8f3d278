#pragma once

#include <cstdint>
#include <span>

#include "base/file.h"

namespace gpurec {

// A range of readable, writable pages. Failures throw SystemError.
// Ownership: owns the pages; a file may be closed once it is mapped.
// Threads: any.
class Mapping {
 public:
  // All of `file`, shared with every other process that maps it.
  static Mapping Shared(const File& file);

  // Zeroed private pages, which cost nothing until they are touched.
  static Mapping Anonymous(size_t size);

  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::span<uint8_t> bytes() const { return bytes_; }

  // A fault then takes one page, and neither those after it nor a huge one.
  void ExpectScatteredUse() const;

  // A forked child will not have these pages, and so will not hold the file's lock.
  void WithholdFromChildren() const;

  // Puts blank private pages in their place, so that the file is let go of and a late store is
  // safe.
  void Disconnect() const noexcept;

 private:
  Mapping(size_t size, int flags, int descriptor, const std::string& what);

  std::span<uint8_t> bytes_;
};

}  // namespace gpurec
