#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace gpurec::imports {

struct Decimal {
  int64_t value = 0;

  // The last digit written was worth 10 to this power, before scaling. Above 0, digits may be lost.
  int last_digit = 0;
};

// `text` times 10 to the power `scale`, rounded to a whole number, and never by way of a double.
// Nothing unless it is one number, such as -12.5 or 1.25e3, that fits.
std::optional<Decimal> ParseDecimal(std::string_view text, int scale = 0);

// A whole number, also in hexadecimal. Those from 2^63 to 2^64 wrap, as addresses and handles may.
std::optional<int64_t> ParseWhole(std::string_view text);

// 0, which means unknown, unless `value` fits.
constexpr uint32_t Narrow(std::optional<int64_t> value) {
  return value && std::in_range<uint32_t>(*value) ? static_cast<uint32_t>(*value) : 0;
}

constexpr uint64_t Unsigned(std::optional<int64_t> value) {
  return value && *value >= 0 ? static_cast<uint64_t>(*value) : 0;
}

}  // namespace gpurec::imports
