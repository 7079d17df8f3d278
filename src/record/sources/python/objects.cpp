#include "record/sources/python/objects.h"

#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace gpurec::python {
namespace {

constexpr int kBytesData = 32;
constexpr int kStringState = 32;
constexpr int kTypeName = 24;
constexpr int kTypeFlags = 168;
constexpr int kTypeDictOffset = 288;
constexpr int kManagedDict = -24;
constexpr int kDictKeys = 32;
constexpr int kDictValues = 40;

constexpr uint64_t kHasManagedDict = uint64_t{1} << 4;
constexpr uint64_t kIsString = uint64_t{1} << 28;
constexpr uint64_t kIsDict = uint64_t{1} << 29;

constexpr size_t kMaxCharacters = 4096;
constexpr ptrdiff_t kMaxItems = ptrdiff_t{1} << 14;

// 3.10 has pairs: so many bytes of instructions, and the change in the line before them.
int64_t LineInPairs(std::string_view table, ptrdiff_t offset, int64_t line) {
  for (; table.size() >= 2; table.remove_prefix(2)) {
    const auto change = static_cast<int8_t>(table[1]);
    if (change != INT8_MIN) line += change;
    offset -= static_cast<uint8_t>(table[0]);
    if (offset < 0) return change != INT8_MIN ? line : 0;
  }
  return 0;
}

// Six bits a byte, the lowest first, and then the sign in the lowest bit.
int64_t SignedNumber(std::string_view bytes) {
  constexpr size_t kLongest = 6;
  int64_t value = 0;
  for (int shift = 0; const char byte : bytes.substr(0, kLongest)) {
    value |= int64_t{byte & 0x3f} << std::exchange(shift, shift + 6);
    if ((byte & 0x40) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Later series have entries of several forms. Only an entry's first byte has its top bit set.
int64_t LineInEntries(std::string_view table, ptrdiff_t offset, int64_t line) {
  enum Form : uint8_t { kSameLine = 10, kNoColumns = 13, kLong = 14, kNoLine = 15 };
  while (!table.empty()) {
    const auto head = static_cast<uint8_t>(table.front());
    table.remove_prefix(1);
    if (head < 0x80) continue;
    const int form = (head >> 3) & 0xf;
    if (form == kNoColumns || form == kLong) line += SignedNumber(table);
    if (form > kSameLine && form < kNoColumns) line += form - kSameLine;
    offset -= ptrdiff_t{(head & 7) + 1} * kInstructionBytes;
    if (offset < 0) return form != kNoLine ? line : 0;
  }
  return 0;
}

}  // namespace

std::string Objects::BytesAt(const char* start, size_t count) {
  std::string bytes(count, '\0');
  return peeker_.Copy(start, bytes) ? bytes : "";
}

uint64_t Objects::FlagsOfType(const char* object) {
  return peeker_.Read<uint64_t>(peeker_.Read(object, kObjectType), kTypeFlags);
}

std::optional<Interpreter::Line> Objects::LineOf(const Interpreter::Frame& frame,
                                                 const char* code_type) {
  const char* code = frame.code;
  if (peeker_.Read(code, kObjectType) != code_type) return std::nullopt;
  const int first =
      layout_.code_first_traceable < 0 ? 0 : peeker_.Read<int>(code, layout_.code_first_traceable);
  if (frame.offset < ptrdiff_t{first} * kInstructionBytes) return std::nullopt;
  const char* lines = peeker_.Read(code, layout_.code_lines);
  const std::string table =
      BytesAt(Peeker::Beyond(lines, kBytesData),
              std::min<size_t>(peeker_.Read<size_t>(lines, kObjectLength), 4 * kMiB));
  const int64_t line = (layout_.series == 10 ? LineInPairs : LineInEntries)(
      table, frame.offset, peeker_.Read<int>(code, layout_.code_first_line));
  return Interpreter::Line{.function = TextOf(peeker_.Read(code, layout_.code_name)),
                           .file = TextOf(peeker_.Read(code, layout_.code_file)),
                           .number = static_cast<uint32_t>(std::max<int64_t>(line, 0))};
}

std::string Objects::TextOf(const char* string) {
  constexpr uint32_t kEscapedBytes = 0xdc80;  // How it keeps those of a path that is not UTF-8.
  constexpr uint8_t kCompact = 1 << 5;
  constexpr uint8_t kAscii = 1 << 6;
  if ((FlagsOfType(string) & kIsString) == 0) return "";
  const auto state = peeker_.Read<uint8_t>(string, kStringState);
  const size_t width = (state >> 2) & 7;
  if (width == 0 || width > sizeof(uint32_t)) return "";
  // An instance of a subclass points to its characters.
  const char* characters =
      (state & kCompact) == 0
          ? peeker_.Read(string, layout_.compact_size)
          : Peeker::Beyond(string,
                           (state & kAscii) != 0 ? layout_.ascii_size : layout_.compact_size);
  const std::string bytes = BytesAt(
      characters, width * std::min(peeker_.Read<size_t>(string, kObjectLength), kMaxCharacters));
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t character = 0;
    std::memcpy(&character, &bytes[at], width);
    if (character - kEscapedBytes < 0x80) {
      text += static_cast<char>(character);
    } else {
      AppendUtf8(character, text);
    }
  }
  return text;
}

std::string Objects::TypeNameOf(const char* object) {
  const char* name = peeker_.Read(peeker_.Read(object, kObjectType), kTypeName);
  std::string text;
  while (text.size() < kMaxCharacters) {
    const char next = peeker_.Read<char>(name, std::ssize(text));
    if (next == '\0') break;
    text += next;
  }
  return text;
}

const char* Objects::AttributesOf(const char* object) {
  if (layout_.series > 10 && (FlagsOfType(object) & kHasManagedDict) != 0) {
    return peeker_.Read(object, kManagedDict);
  }
  const auto offset = peeker_.Read<ptrdiff_t>(peeker_.Read(object, kObjectType), kTypeDictOffset);
  return offset > 0 ? peeker_.Read(object, offset) : nullptr;
}

// The keys have a head, a hash table of indexes, and then the entries, which end in a key and a
// value. Instances of one class may share them, and keep their values apart.
std::vector<Objects::Item> Objects::ItemsOf(const char* dict) {
  constexpr ptrdiff_t kWord = sizeof(void*);
  if ((FlagsOfType(dict) & kIsDict) == 0) return {};
  const char* keys = peeker_.Read(dict, kDictKeys);
  const char* values = peeker_.Read(dict, kDictValues);
  const bool is_old = layout_.series == 10;
  const ptrdiff_t head = is_old ? 40 : 32;
  ptrdiff_t index_bytes = ptrdiff_t{1} << (peeker_.Read<uint8_t>(keys, 9) & 31);
  if (is_old) {
    const ptrdiff_t slots = peeker_.Read<uint32_t>(keys, 8);
    index_bytes = slots << (int{slots > UINT8_MAX} + int{slots > UINT16_MAX});
  }
  const ptrdiff_t entry_bytes = (is_old || peeker_.Read<uint8_t>(keys, 10) == 0 ? 3 : 2) * kWord;
  const auto count = std::min(peeker_.Read<ptrdiff_t>(keys, head - kWord), kMaxItems);
  std::vector<Item> items;
  for (ptrdiff_t index = 0; index < count; ++index) {
    const ptrdiff_t end = head + index_bytes + ((index + 1) * entry_bytes);
    const char* value = values != nullptr
                            ? peeker_.Read(values, layout_.dict_values + (index * kWord))
                            : peeker_.Read(keys, end - kWord);
    if (value != nullptr) items.push_back({peeker_.Read(keys, end - (2 * kWord)), value});
  }
  return items;
}

}  // namespace gpurec::python
