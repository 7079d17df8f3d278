#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace gpurec {

// The value of `text`, if all of it is one number that fits.
template <class T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace gpurec
