#pragma once

#include <memory>
#include <span>
#include <string>

namespace gpurec::imports {

// Bytes that can be read once, in order. Failures throw Error.
// Threads: one at a time.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  // Returns how much it gave, which is 0 only at the end. `into` is not empty.
  virtual size_t Read(std::span<char> into) = 0;

  // Gives less than asked only at the end.
  size_t Fill(std::span<char> into) {
    size_t filled = 0;
    while (filled < into.size()) {
      const size_t size = Read(into.subspan(filled));
      if (size == 0) break;
      filled += size;
    }
    return filled;
  }
};

// Moves as much of `text` as fits into `into`, and returns how much.
inline size_t TakeFrom(std::string_view& text, std::span<char> into) {
  const size_t size = text.copy(into.data(), into.size());
  text.remove_prefix(size);
  return size;
}

// A file may grow to kFreeExpansion bytes, and then to kMaxExpansion times what has been read of
// it.
constexpr uint64_t kFreeExpansion = uint64_t{16} << 20;
constexpr uint64_t kMaxExpansion = 500;

// These borrow their arguments. Where the input is cut or corrupt they end early, and set `damage`.
std::unique_ptr<Reader> Gunzip(Reader& packed, std::string& damage);
std::unique_ptr<Reader> Unzstd(Reader& packed, std::string& damage);

// From UTF-16 that starts with a byte-order mark, to UTF-8.
std::unique_ptr<Reader> FromUtf16(Reader& wide);

// Reads `slow` on another thread, a block ahead.
std::unique_ptr<Reader> ReadAhead(Reader& slow);

}  // namespace gpurec::imports
