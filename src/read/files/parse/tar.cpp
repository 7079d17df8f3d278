#include "read/files/parse/tar.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/number.h"
#include "base/units.h"

namespace gpurec::imports {
namespace {

constexpr size_t kTarBlockBytes = 512;

std::string_view UpToNul(std::string_view field) { return field.substr(0, field.find('\0')); }

// Octal, or from 8 GiB on, binary.
uint64_t SizeIn(std::string_view field) {
  uint64_t size = 0;
  if ((field.front() & 0x80) != 0) {
    for (const char byte : field.substr(1)) size = (size << 8) | static_cast<uint8_t>(byte);
  } else {
    field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
    std::from_chars(field.begin(), field.end(), size, 8);
  }
  return size;
}

// `records` are lines such as "30 path=name".
std::string_view PaxValue(std::string_view records, std::string_view key) {
  const size_t at = records.find(key);
  if (at == std::string_view::npos) return {};
  records.remove_prefix(at + key.size());
  return records.substr(0, records.find('\n'));
}

}  // namespace

bool Tar::Starts(std::string_view head) {
  return head.size() >= kTarBlockBytes && head.substr(257, 5) == "ustar" &&
         (head[262] == '\0' || head[264] == '\0');
}

std::optional<std::string> Tar::Next() {
  std::string name;
  uint64_t stated_size = 0;
  for (;;) {
    SkipRest();
    std::string block(kTarBlockBytes, 0);
    block.resize(archive_.Fill(block));
    const std::string_view header = block;
    if (!Starts(header)) {
      cut_ = header.size() < kTarBlockBytes || header.find_first_not_of('\0') != std::string::npos;
      return std::nullopt;
    }
    const char type = header[156];
    const bool regular = type == '0' || type == '\0';
    left_ = regular && stated_size != 0 ? stated_size : SizeIn(header.substr(124, 12));
    padding_ = (0 - left_) % kTarBlockBytes;
    if (regular) {
      if (!name.empty()) return name;
      if (header[262] == '\0') name = UpToNul(header.substr(345, 155));
      return name.append(name.empty() ? "" : "/").append(UpToNul(header.substr(0, 100)));
    }
    std::string extension(std::min<uint64_t>(left_, 8 * kKiB), 0);
    extension.resize(Fill(extension));
    name.clear();
    stated_size = 0;
    if (type == 'L') name = UpToNul(extension);
    if (type == 'x') {
      name = PaxValue(extension, " path=");
      stated_size = ParseNumber<uint64_t>(PaxValue(extension, " size=")).value_or(0);
    }
  }
}

size_t Tar::Read(std::span<char> into) {
  if (left_ == 0) return 0;
  const size_t size = archive_.Read(into.first(std::min<uint64_t>(into.size(), left_)));
  left_ -= size;
  return size;
}

void Tar::SkipRest() {
  std::array<char, 16 * kTarBlockBytes> unused{};
  while (Read(unused) > 0) {
  }
  archive_.Fill(std::span(unused).first(padding_));
}

}  // namespace gpurec::imports
