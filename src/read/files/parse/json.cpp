#include "read/files/parse/json.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <charconv>
#include <cstring>

namespace gpurec::imports {
namespace {

constexpr size_t kGuardBytes = 2 * kSearchBytes;
constexpr std::array<char, kGuardBytes> kGuard{'"', '"'};  // And then zeros.

constexpr Flaw kBadEscape{Harm::kMended, "backslashes that escape nothing were kept as text"};
constexpr Flaw kBadRecord{Harm::kDamaged, "events that are not valid JSON were skipped"};

// Of the \uXXXX that `text` starts with.
std::optional<char32_t> CodeUnit(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u") ||
      std::from_chars(text.begin() + 2, text.begin() + 6, unit, 16).ptr != text.begin() + 6) {
    return std::nullopt;
  }
  return unit;
}

}  // namespace

Json::Json(Reader& reader, Remarks& remarks, size_t window)
    : reader_(reader), remarks_(remarks), buffer_(window + kGuardBytes) {
  at_ = end_ = buffer_.data();
  std::ranges::copy(kGuard, buffer_.data());
}

std::string_view Json::Glance() {
  const bool quoted = Peek() == '"';
  const std::string_view text = Ahead().substr(quoted ? 1 : 0);
  return text.empty() ? text : std::string_view(text.begin(), FindEndOfWord(text.begin()));
}

void Json::SkipNested() {
  std::bitset<kMaxDepth + 1> in_object;
  const auto is_object = [&] { return in_object[static_cast<size_t>(depth_)]; };
  const int outside = depth_;
  for (;;) {
    const char next = Peek();
    bool first = next == '{' || next == '[';
    if (first) {
      Enter();
      is_object() = next == '{';
    } else {
      Scalar();
    }
    for (; !More(is_object() ? '}' : ']', first); first = false) {
      if (depth_ == outside) return;
    }
    if (is_object()) Key();
  }
}

// A brace in a string is not followed by the start of another object and its first key.
void Json::SkipToBrace() {
  const char* brace = FindByte(at_, [](auto c) { return (c == '{') | (c == '}') | (c == 0); });
  if (brace[0] != '}' || brace[1] != ',') return;
  const char* next = brace + 2;
  while (IsSpace(*next)) ++next;
  if (*next++ != '{') return;
  while (IsSpace(*next)) ++next;
  if (next + 1 < end_ && next[0] == '"' && next[1] >= 'a' && next[1] <= 'z') at_ = brace;
}

void Json::Spell(std::string& text) {
  const auto append = [&](std::string_view more) {
    if (text.size() < kMaxStringBytes) text += more;
  };
  for (const int outside = depth_;;) {
    bool first = Peek() == '[';
    if (first) Enter();
    append(first ? "[" : Text());
    for (; depth_ > outside && !More(']', first); first = false) append("]");
    if (depth_ == outside) return;
    if (!first) append(", ");
  }
}

void Json::ReportBreak() {
  remarks_.Say(
      Harm::kDamaged,
      AtEnd() ? fmt::format("the JSON is cut short at byte {}; what came before was read", offset())
              : fmt::format("the JSON is not valid at byte {}; only what came before was read",
                            offset()));
}

void Json::Enter() {
  if (++depth_ > kMaxDepth) {
    throw Error(fmt::format("its JSON nests more than {} deep at byte {}, which no profiler's does",
                            kMaxDepth, offset()));
  }
  ++at_;
}

char Json::PeekFurther() {
  while (Refill()) {
    while (IsSpace(*at_)) ++at_;
    if (at_ != end_) return *at_;
  }
  return 0;
}

// One that has escapes, or goes on past the buffer.
std::string_view Json::HardString() {
  for (ptrdiff_t checked = 1;;) {
    const char* stop = at_ < end_ ? FindQuoteOrBackslash(at_ + checked) : end_;
    if (stop < end_ && *stop == '"') {
      const std::string_view raw(at_ + 1, stop);
      at_ = stop + 1;
      return Unescape(raw);
    }
    checked = stop - at_;
    if (stop + 1 < end_) {
      checked += 2;
    } else if (!Refill()) {
      at_ = end_;
      throw Broken();
    }
  }
}

// Null, no word at all, or one that goes on past the buffer.
std::string_view Json::HardWord() {
  for (ptrdiff_t checked = 0;;) {
    const char* stop = FindEndOfWord(at_ + checked);
    if (stop != end_) {
      const std::string_view word(at_, stop);
      at_ = stop;
      return word != "null" ? word : std::string_view();
    }
    checked = stop - at_;
    if (!Refill()) {
      at_ = end_;
      throw Broken();  // Its last digits may be missing.
    }
  }
}

std::string_view Json::KeyBeforeSpace(std::string_view key) {
  key_ = key;
  if (Peek() != ':') throw Broken();
  ++at_;
  return key_;
}

std::string_view Json::Unescape(std::string_view raw) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  unescaped_.clear();
  for (size_t at = 0; (at = raw.find('\\')) != std::string_view::npos;) {
    unescaped_ += raw.substr(0, at);
    raw.remove_prefix(at);
    size_t size = 2;
    if (const size_t letter = kLetters.find(raw[1]); letter != std::string_view::npos) {
      unescaped_ += kMeanings[letter];
    } else if (std::optional<char32_t> code = CodeUnit(raw)) {
      size = 6;
      const char32_t trail = CodeUnit(raw.substr(size)).value_or(0);
      if ((*code & 0xfc00) == 0xd800 && (trail & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((*code & 0x3ff) << 10) + (trail & 0x3ff);
        size = 12;
      }
      utf8::unchecked::append(*code, std::back_inserter(unescaped_));
    } else {
      unescaped_ += raw.substr(0, size);
      remarks_.Count(kBadEscape);
    }
    raw.remove_prefix(size);
  }
  return unescaped_ += raw;
}

// Looks for a brace that follows a comma or another brace, and not a colon, and then a key.
void Json::Recover(bool (*starts_one)(std::string_view)) {
  if (AtEnd()) throw Broken();
  remarks_.Count(kBadRecord);
  for (char before = 0; !AtEnd(); before = *at_++) {
    if (*at_ != '{' || (before != ',' && before != '}' && before != 0)) continue;
    std::string_view next = Ahead().substr(1);
    while (!next.empty() && IsSpace(next.front())) next.remove_prefix(1);
    if (next.starts_with('"') && starts_one(next.substr(1, next.find('"', 1) - 1))) return;
  }
  throw Broken();
}

std::string_view Json::Ahead() {
  constexpr ptrdiff_t kLookahead = 128;
  while (end_ - at_ < kLookahead && Refill()) {
  }
  return {at_, at_ + std::min(end_ - at_, kLookahead)};
}

bool Json::Refill() {
  const auto kept = static_cast<size_t>(end_ - at_);
  if (kept > kMaxStringBytes) {
    throw Error(fmt::format("it has a value of more than {} MiB at byte {}; no name is that long",
                            kMaxStringBytes / kMiB, offset()));
  }
  passed_ = offset();
  if (at_ != buffer_.data()) std::memmove(buffer_.data(), at_, kept);
  if (kept + kGuardBytes > buffer_.size() / 2) buffer_.resize(buffer_.size() * 2);
  at_ = buffer_.data();
  const size_t size =
      reader_.Read(std::span(buffer_).subspan(kept, buffer_.size() - kept - kGuardBytes));
  end_ = at_ + kept + size;
  std::ranges::copy(kGuard, &buffer_[kept + size]);
  return size > 0;
}

}  // namespace gpurec::imports
