#include "base/json_writer.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace gpurec {
namespace {

JsonWriter& WriteNumber(JsonWriter& json, auto number) {
  std::array<char, 32> digits{};
  return json.Raw({digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

void AppendCodeUnit(char16_t unit, std::string& json) {
  constexpr std::string_view kHex = "0123456789abcdef";
  json += "\\u";
  for (const int shift : {12, 8, 4, 0}) json += kHex[(unit >> shift) & 0xf];
}

}  // namespace

JsonWriter& JsonWriter::Key(std::string_view key) {
  Value(key);
  text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  Raw("\"");
  while (!text.empty()) {
    const auto byte = static_cast<uint8_t>(text.front());
    size_t taken = 1;
    if (byte >= 0x80) {
      const auto is_ascii = [](char c) { return static_cast<uint8_t>(c) < 0x80; };
      taken = static_cast<size_t>(std::ranges::find_if(text, is_ascii) - text.begin());
      for (const char16_t unit : utf8::utf8to16(ValidUtf8(text.substr(0, taken)))) {
        AppendCodeUnit(unit, text_);
      }
    } else if (byte < ' ' || byte == 0x7f || text.starts_with("</") || text.starts_with("<!")) {
      // Those two are all that can end a <script> element, or keep its real end from doing so.
      AppendCodeUnit(byte, text_);
    } else {
      if (byte == '"' || byte == '\\') text_ += '\\';
      text_ += text.front();
    }
    text.remove_prefix(taken);
  }
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::Value(double number) {
  return std::isfinite(number) ? WriteNumber(*this, number) : Raw("null");
}

JsonWriter& JsonWriter::Signed(int64_t number) { return WriteNumber(*this, number); }
JsonWriter& JsonWriter::Unsigned(uint64_t number) { return WriteNumber(*this, number); }

JsonWriter& JsonWriter::Raw(std::string_view json) {
  Separate();
  text_ += json;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::NewLine() {
  Separate();
  text_ += '\n';
  return *this;
}

JsonWriter& JsonWriter::Open(char bracket) {
  Separate();
  text_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::Close(char bracket) {
  text_ += bracket;
  after_value_ = true;
  return *this;
}

void JsonWriter::Separate() {
  if (std::exchange(after_value_, false)) text_ += ',';
}

}  // namespace gpurec
