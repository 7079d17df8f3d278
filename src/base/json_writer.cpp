#include "base/json_writer.h"

#include <array>
#include <charconv>
#include <cmath>

namespace gpurec {
namespace {

JsonWriter& WriteNumber(JsonWriter& json, auto number) {
  std::array<char, 32> digits{};
  return json.Raw({digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

}  // namespace

JsonWriter& JsonWriter::Key(std::string_view key) {
  Value(key);
  text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  Raw("\"");
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    // These are all that can end a <script> element, or keep its real end from doing so.
    const bool is_markup =
        byte == '<' && at + 1 < text.size() && (text[at + 1] == '/' || text[at + 1] == '!');
    if (byte < ' ' || is_markup) {
      text_ += {'\\', 'u', '0', '0', kHex[byte / 16], kHex[byte % 16]};
    } else {
      if (byte == '"' || byte == '\\') text_ += '\\';
      text_ += text[at];
    }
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
