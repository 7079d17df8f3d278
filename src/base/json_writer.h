#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpurec {

// Writes JSON as it goes, for output that is too large or too frequent to build as a tree. It is
// ASCII with no control codes, and may go to a terminal or inside a <script> element as it is. Text
// that is not valid UTF-8 is spelled as ValidUtf8 does.
// Threads: one at a time.
class JsonWriter {
 public:
  JsonWriter& BeginObject() { return Open('{'); }
  JsonWriter& EndObject() { return Close('}'); }
  JsonWriter& BeginArray() { return Open('['); }
  JsonWriter& EndArray() { return Close(']'); }
  JsonWriter& Key(std::string_view key);

  JsonWriter& Value(std::string_view text);
  JsonWriter& Value(double number);  // null, unless it is finite.

  template <std::integral Integer>
  JsonWriter& Value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      return Raw(number ? "true" : "false");
    } else if constexpr (std::signed_integral<Integer>) {
      return Signed(number);
    } else {
      return Unsigned(number);
    }
  }

  template <class T>
  JsonWriter& Value(const std::optional<T>& value) {
    return value ? Value(*value) : Raw("null");
  }

  JsonWriter& Values(const auto&... values) { return (Value(values), ...); }
  JsonWriter& Field(std::string_view key, const auto& value) { return Key(key).Value(value); }

  JsonWriter& Array(std::string_view key, const auto& values) {
    Key(key).BeginArray();
    for (const auto& value : values) Value(value);
    return EndArray();
  }

  // A value that is JSON already.
  JsonWriter& Raw(std::string_view json);

  // Starts a new line before the next value or key.
  JsonWriter& NewLine();

  size_t size() const { return text_.size(); }

  // Hands over what has been written since the last call.
  std::string Take() { return std::exchange(text_, {}); }

 private:
  JsonWriter& Open(char bracket);
  JsonWriter& Close(char bracket);
  JsonWriter& Signed(int64_t number);
  JsonWriter& Unsigned(uint64_t number);
  void Separate();

  std::string text_;
  bool after_value_ = false;
};

}  // namespace gpurec
