#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "read/files/parse/reader.h"
#include "read/files/parse/remarks.h"

namespace gpurec::imports {

// A file as a Reader, and how far into it we are.
// Ownership: borrows `file`.
class FileReader final : public Reader {
 public:
  explicit FileReader(const File& file) : file_(file) {}

  size_t Read(std::span<char> into) override;

  // From any thread.
  uint64_t offset() const { return offset_; }

 private:
  const File& file_;
  std::atomic<uint64_t> offset_ = 0;
};

// What a file holds, whichever way it was stored: unpacked, in UTF-8, with no byte-order mark.
// Ownership: borrows `stored`.
class Content final : public Reader {
 public:
  // Is told the size of each read. It may throw.
  using OnRead = std::function<void(size_t)>;

  Content(Reader& stored, OnRead on_read);
  ~Content() override;

  // From now on, `stored` is read and unpacked on another thread.
  void UnpackAhead();

  size_t Read(std::span<char> into) override;

  // The first few kB, by which the format is known.
  std::string_view head() const;

  // Whether these are the file's own bytes.
  bool plain() const { return layers_.size() == 1; }

  const OnRead& on_read() const { return on_read_; }

  // Reads on to the end, where checksums are, and says what was wrong on the way.
  void Finish(Remarks& remarks);

 private:
  class Peeked;

  void Push(std::unique_ptr<Reader> layer);
  void Peek(Reader& reader);

  OnRead on_read_;
  std::deque<std::string> damage_;  // Of each layer that unpacks.
  std::vector<std::unique_ptr<Reader>> layers_;
  Peeked* top_ = nullptr;
};

}  // namespace gpurec::imports
