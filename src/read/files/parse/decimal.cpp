#include "read/files/parse/decimal.h"

#include <charconv>
#include <cstring>

#include "base/number.h"

namespace gpurec::imports {
namespace {

constexpr int kMaxExponent = 400;
constexpr size_t kMaxBytes = 400;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string_view TakeDigits(std::string_view& text) {
  size_t size = 0;
  while (size < text.size() && IsDigit(text[size])) ++size;
  const std::string_view digits = text.substr(0, size);
  text.remove_prefix(size);
  return digits;
}

bool Take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<int> ExponentIn(std::string_view text) {
  if (text.empty()) return 0;
  if (!Take(text, 'e') && !Take(text, 'E')) return std::nullopt;
  Take(text, '+');
  const std::optional<int> exponent = ParseNumber<int>(text);
  return exponent >= -kMaxExponent && exponent <= kMaxExponent ? exponent : std::nullopt;
}

// The number that the first `count` digits make, with zeros added if there are too few.
std::optional<int64_t> Leading(std::string_view whole, std::string_view fraction, int count) {
  int64_t value = 0;
  const auto append = [&](int digit) {
    return !__builtin_mul_overflow(value, 10, &value) &&
           !__builtin_add_overflow(value, digit, &value);
  };
  for (const std::string_view digits : {whole, fraction}) {
    for (const char digit : digits) {
      if (count <= 0) return count == 0 && digit >= '5' && value < INT64_MAX ? value + 1 : value;
      if (!append(digit - '0')) return std::nullopt;
      --count;
    }
  }
  for (; count > 0; --count) {
    if (!append(0)) return std::nullopt;
  }
  return value;
}

// The value of up to 18 digits, which is how nearly every number comes.
[[gnu::always_inline]] inline std::optional<int64_t> PlainDigits(std::string_view text) {
  constexpr uint64_t kZeros = 0x3030303030303030;
  constexpr uint64_t kHighNibbles = 0xf0f0f0f0f0f0f0f0;
  if (text.empty() || text.size() > 18) return std::nullopt;
  uint64_t value = 0;
  for (; text.size() >= 8; text.remove_prefix(8)) {  // Eight at once: into pairs, fours, and one.
    uint64_t eight = 0;
    std::memcpy(&eight, text.data(), sizeof(eight));
    eight ^= kZeros;
    if (((eight | (eight + 0x0606060606060606)) & kHighNibbles) != 0) return std::nullopt;
    eight = ((eight * 10) + (eight >> 8)) & 0x00ff00ff00ff00ff;
    eight = ((eight * 100) + (eight >> 16)) & 0x0000ffff0000ffff;
    value = (value * 100'000'000) + (((eight * 10'000) + (eight >> 32)) & UINT32_MAX);
  }
  for (const char digit : text) {
    if (!IsDigit(digit)) return std::nullopt;
    value = (value * 10) + static_cast<uint64_t>(digit - '0');
  }
  return static_cast<int64_t>(value);
}

}  // namespace

std::optional<Decimal> ParseDecimal(std::string_view text, int scale) {
  if (std::optional<int64_t> value = PlainDigits(text); value && scale >= 0) {
    for (int power = 0; power < scale; ++power) {
      if (__builtin_mul_overflow(*value, 10, &*value)) return std::nullopt;
    }
    return Decimal{.value = *value};
  }
  if (text.size() > kMaxBytes) return std::nullopt;
  while (Take(text, ' ')) {
  }
  while (text.ends_with(' ')) text.remove_suffix(1);
  const bool negative = Take(text, '-');
  if (!negative) Take(text, '+');
  const std::string_view whole = TakeDigits(text);
  const std::string_view fraction = Take(text, '.') ? TakeDigits(text) : std::string_view();
  const std::optional<int> exponent = ExponentIn(text);
  if (!exponent || (whole.empty() && fraction.empty())) return std::nullopt;

  const auto value = Leading(whole, fraction, static_cast<int>(whole.size()) + *exponent + scale);
  if (!value) return std::nullopt;
  return Decimal{.value = negative ? -*value : *value,
                 .last_digit = *exponent - static_cast<int>(fraction.size())};
}

std::optional<int64_t> ParseWhole(std::string_view text) {
  if (const std::optional<int64_t> plain = PlainDigits(text)) return plain;
  const bool hex = text.starts_with("0x");
  uint64_t value = 0;
  const auto [end, error] = hex ? std::from_chars(text.begin() + 2, text.end(), value, 16)
                                : std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end()) return static_cast<int64_t>(value);
  const std::optional<Decimal> decimal = ParseDecimal(text);
  return decimal ? std::optional(decimal->value) : std::nullopt;
}

}  // namespace gpurec::imports
