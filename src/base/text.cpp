#include "base/text.h"

#include <utf8.h>

#include <algorithm>
#include <cctype>

namespace gpurec {
namespace {

void AppendEscaped(std::string_view bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    out += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
  }
}

bool SteersTerminal(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string Lower(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return text;
}

bool ContainsInAnyCase(std::string_view text, std::string_view lower_case) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  return !std::ranges::search(text, lower_case, {}, lower).empty();
}

std::string ValidUtf8(std::string_view bytes) {
  std::string text;
  for (const char* at = bytes.begin(); at != bytes.end();) {
    const char* invalid = utf8::find_invalid(at, bytes.end());
    text.append(at, invalid);
    if (invalid == bytes.end()) break;
    AppendEscaped({invalid, 1}, text);
    at = invalid + 1;
  }
  return text;
}

std::string Printable(std::string_view bytes) {
  const std::string valid = ValidUtf8(bytes);
  std::string text;
  for (auto at = valid.begin(); at != valid.end();) {
    const auto start = at;
    if (SteersTerminal(utf8::unchecked::next(at))) {
      AppendEscaped({start, at}, text);
    } else {
      text.append(start, at);
    }
  }
  return text;
}

void AppendUtf8(uint32_t character, std::string& text) {
  const bool valid = character < 0xd800 || (character >= 0xe000 && character <= 0x10ffff);
  utf8::unchecked::append(valid ? character : 0xfffd, std::back_inserter(text));
}

size_t CountCharacters(std::string_view text) {
  return static_cast<size_t>(utf8::unchecked::distance(text.begin(), text.end()));
}

std::string Ellipsize(std::string_view text, size_t max_characters) {
  constexpr std::string_view kEllipsis = "...";
  if (CountCharacters(text) <= max_characters) return std::string(text);
  const char* end = text.begin();
  utf8::unchecked::advance(end, max_characters - std::min(max_characters, kEllipsis.size()));
  return std::string(text.begin(), end).append(kEllipsis);
}

}  // namespace gpurec
