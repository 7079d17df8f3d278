#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "read/files/parse/byte_search.h"
#include "read/files/parse/decimal.h"
#include "read/files/parse/reader.h"
#include "read/files/parse/remarks.h"

namespace gpurec::imports {

// Walks JSON of any size in one pass, without building it. It takes what profilers really write:
// any bytes in a string, bare words, spare commas and missing values. Every value must be taken by
// one of the calls below, and a view is valid until the next call. Past a limit it throws Error.
// Ownership: borrows both arguments.
// Threads: one at a time.
class Json {
 public:
  static constexpr int kMaxDepth = 128;
  static constexpr size_t kMaxStringBytes = 16 * kMiB;

  // The text makes no sense at this point, or ends here.
  struct Broken : std::exception {};

  // It reads `window` bytes at a time.
  Json(Reader& reader, Remarks& remarks, size_t window = 128 * kKiB);

  // The first byte of the next value, or 0 at the end.
  char Peek() {
    const char* at = at_;  // A local, since a char could be part of any member.
    while (IsSpace(*at)) ++at;
    at_ = at;
    return at != end_ ? *at : PeekFurther();
  }

  bool AtEnd() { return Peek() == 0 && at_ == end_; }
  uint64_t offset() const { return passed_ + static_cast<uint64_t>(at_ - buffer_.data()); }

  // A string's text, or a number or word as it is written. Empty for null, an object or an array.
  std::string_view Text() {
    const char next = Peek();
    if (next != '{' && next != '[') return Scalar();
    SkipNested();
    return {};
  }

  // The start of what Text would give, if that is a number. The value is still to be taken.
  std::string_view Glance();

  std::optional<int64_t> Whole() { return ParseWhole(Text()); }
  void Skip() { Text(); }

  // Called between two members of an object in an array, goes straight to its closing brace if that
  // is plain to see.
  void SkipToBrace();

  // Appends a value with its strings unquoted, as in [[2, 3], []].
  void Spell(std::string& text);

  // Calls `take(key)` for each member, which must take its value. Skips all but an object.
  template <class Take>
  void Members(const Take& take) {
    if (!Open('{')) return;
    for (bool first = true; More('}', first); first = false) take(Key());
  }

  // Calls `take()` for each element. Skips all but an array.
  template <class Take>
  void Elements(const Take& take) {
    if (!Open('[')) return;
    for (bool first = true; More(']', first); first = false) take();
  }

  // Elements, for a long array of objects. After a broken one it goes on with the next that starts
  // with a key for which `starts_one` holds. False if the text ends between two elements.
  template <class Take>
  bool Records(bool (*starts_one)(std::string_view), const Take& take) {
    if (!Open('[')) return true;
    for (const int depth = depth_;;) {
      while (Peek() == ',') ++at_;
      if (AtEnd()) return false;
      if (*at_ == ']') break;
      try {
        if (*at_ != '{') throw Broken();
        take();
      } catch (const Broken&) {
        depth_ = depth;
        Recover(starts_one);
      }
    }
    Close();
    return true;
  }

  // Tells the user where, and why, a Broken stopped the reading.
  void ReportBreak();

 private:
  static bool IsSpace(char c) { return c > 0 && c <= ' '; }

  static const char* FindQuoteOrBackslash(const char* at) {
    return FindByte(at, [](auto c) { return (c == '"') | (c == '\\'); });
  }

  // Brackets and braces differ by one bit.
  static const char* FindEndOfWord(const char* at) {
    return FindByte(at, [](auto c) {
      return (c <= '"') | (c == ',') | (c == ':') | ((c | ' ') == '{') | ((c | ' ') == '}');
    });
  }

  std::string_view String() {
    const char* stop = FindQuoteOrBackslash(at_ + 1);
    if (stop >= end_ || *stop != '"') [[unlikely]] {
      return HardString();
    }
    return {std::exchange(at_, stop + 1) + 1, stop};
  }

  std::string_view Word() {
    const char* stop = FindEndOfWord(at_);
    if (stop == end_ || stop == at_ || *at_ == 'n') return HardWord();
    return {std::exchange(at_, stop), stop};
  }

  void Close() {
    ++at_;
    --depth_;
  }

  bool More(char closer, bool first) {
    char next = Peek();
    if (next == ',') {
      ++at_;
      next = Peek();
    } else if (next != closer && !first) {
      throw Broken();
    }
    if (next == closer) Close();
    return next != closer;
  }

  std::string_view Key() {
    if (*at_ != '"') throw Broken();
    const std::string_view key = String();
    if (*at_ != ':') return KeyBeforeSpace(key);
    at_ += at_[1] == ' ' ? 2 : 1;
    return key;
  }

  std::string_view Scalar() { return *at_ == '"' ? String() : Word(); }

  bool Open(char opener) {
    const bool opens = Peek() == opener;
    opens ? Enter() : Skip();
    return opens;
  }

  void Enter();
  char PeekFurther();
  std::string_view HardString();
  std::string_view HardWord();
  void SkipNested();
  std::string_view KeyBeforeSpace(std::string_view key);
  std::string_view Unescape(std::string_view raw);
  void Recover(bool (*starts_one)(std::string_view));

  // Up to 128 bytes from `at_` on.
  std::string_view Ahead();

  // Reads more, and keeps all from `at_` on. False at the end.
  bool Refill();

  Reader& reader_;
  Remarks& remarks_;
  std::vector<char> buffer_;  // At `end_` are quotes and zeros, which stop every scan.
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  uint64_t passed_ = 0;  // Bytes before the buffer.
  int depth_ = 0;
  std::string unescaped_;
  std::string key_;
};

}  // namespace gpurec::imports
