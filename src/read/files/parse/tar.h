#pragma once

#include <optional>
#include <string_view>

#include "read/files/parse/reader.h"

namespace gpurec::imports {

// The regular files in a tar archive, one after another. Nothing is written to disk.
// Ownership: borrows `archive`.
class Tar final : public Reader {
 public:
  static bool Starts(std::string_view head);

  explicit Tar(Reader& archive) : archive_(archive) {}

  // Goes on to the next file and returns its name, or nothing at the end.
  std::optional<std::string> Next();

  // Reads the current file.
  size_t Read(std::span<char> into) override;

  // Whether the archive stopped, or made no sense, before its end marker.
  bool cut() const { return cut_; }

 private:
  void SkipRest();

  Reader& archive_;
  uint64_t left_ = 0;
  size_t padding_ = 0;
  bool cut_ = false;
};

}  // namespace gpurec::imports
