#include "record/counters/bundles.h"

#include <algorithm>
#include <cstring>

namespace gpurec::counters {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";

// The magic and the number of entries come first. Each entry is followed by its target's name.
struct BundleEntry {
  uint64_t offset;  // From the magic.
  uint64_t bytes;
  uint64_t name_bytes;
};

// Reads the bundle with which `rest` begins. Returns how many bytes to pass over.
size_t ReadBundle(ByteView rest, Bundles& into) {
  size_t at = kBundleMagic.size();
  const auto take = [&](auto& field) {
    if (sizeof(field) > rest.size() - at) return false;
    std::memcpy(&field, &rest[at], sizeof(field));
    at += sizeof(field);
    return true;
  };
  uint64_t count = 0;
  if (!take(count)) return kBundleMagic.size();

  std::vector<ByteView> objects;
  size_t end = 0;
  for (BundleEntry entry{}; count != 0; --count) {
    if (!take(entry) || entry.name_bytes > rest.size() - at) return kBundleMagic.size();
    at += entry.name_bytes;
    if (entry.bytes == 0) continue;  // The host's.
    if (entry.offset > rest.size() || entry.bytes > rest.size() - entry.offset) {
      return kBundleMagic.size();
    }
    objects.push_back(rest.subspan(entry.offset, entry.bytes));
    end = std::max(end, entry.offset + entry.bytes);
  }
  if (!objects.empty()) into.plain.push_back(std::move(objects));
  return std::max(end, at);
}

}  // namespace

Bundles Bundles::Read(ByteView section) {
  const std::string_view text(reinterpret_cast<const char*>(section.data()), section.size());
  Bundles bundles;
  for (size_t at = 0; at < text.size();) {
    const size_t start = std::min(text.find(kBundleMagic, at), text.size());
    const std::string_view gap = text.substr(at, start - at);
    bundles.some_are_compressed |= gap.find(kCompressedMagic) != std::string_view::npos;
    at = start == text.size() ? start : start + ReadBundle(section.subspan(start), bundles);
  }
  return bundles;
}

}  // namespace gpurec::counters
