#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpurec::sources {

using Uuid = std::array<uint8_t, 16>;

// One spelling for every backend, so that a GPU reached through two APIs is one device.
inline std::string FormatUuid(const Uuid& uuid) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (size_t index = 0; index < uuid.size(); ++index) {
    if (index >= 4 && index <= 10 && index % 2 == 0) text += '-';
    text += {kDigits[uuid[index] / 16], kDigits[uuid[index] % 16]};
  }
  return text;
}

}  // namespace gpurec::sources
