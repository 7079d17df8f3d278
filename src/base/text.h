#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec {

// The pieces between separators that are not empty.
std::vector<std::string> Split(std::string_view text, char separator);

// Only the letters of ASCII change.
std::string Lower(std::string text);

bool ContainsInAnyCase(std::string_view text, std::string_view lower_case);

// `bytes` with every byte that is not part of a UTF-8 character spelled as \xNN.
std::string ValidUtf8(std::string_view bytes);

// ValidUtf8, with whatever could steer a terminal spelled out too: control codes and the
// characters that reverse the direction of text.
std::string Printable(std::string_view bytes);

// A number that is no character becomes U+FFFD.
void AppendUtf8(uint32_t character, std::string& text);

// These two take valid UTF-8.
size_t CountCharacters(std::string_view text);
std::string Ellipsize(std::string_view text, size_t max_characters);

}  // namespace gpurec
