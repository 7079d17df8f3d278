#pragma once

#include <string>
#include <string_view>

namespace gpurec::imports {

// For the names of tables and columns, which are ASCII.
inline std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace gpurec::imports
