#include "record/sources/hsa/queues/blits.h"

#include <bit>
#include <cstring>

namespace gpurec::hsa {
namespace {

constexpr uint32_t kWidestWord = 16;

// In one go, since they may lie in the GPU's memory.
template <class Arguments>
Arguments Fetch(const void* from) {
  Arguments arguments;
  std::memcpy(&arguments, from, sizeof(arguments));
  return arguments;
}

bool IsAWordSize(uint32_t bytes) { return std::has_single_bit(bytes) && bytes <= kWidestWord; }

}  // namespace

std::optional<Transfers::Request> Blits::ReadCopy(const void* arguments) {
  struct Copy {
    const void* from;
    const void* to;
    uint64_t bytes;
    uint32_t odd_bytes;
    uint32_t word_bytes;
    uint64_t end_of_words;
  };
  const auto copy = Fetch<Copy>(arguments);
  if (!IsAWordSize(copy.word_bytes) || copy.odd_bytes != copy.bytes % copy.word_bytes ||
      copy.end_of_words + copy.odd_bytes != reinterpret_cast<uintptr_t>(copy.to) + copy.bytes) {
    return std::nullopt;
  }
  return {{nullptr, event::OpKind::kCopy, copy.bytes, OwnerOf(copy.from), OwnerOf(copy.to)}};
}

std::optional<Transfers::Request> Blits::ReadFill(const void* arguments) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 40;
  struct Fill {
    const void* to;
    const void* pattern;
    uint32_t pattern_words;
    uint32_t word_bytes;
    uint64_t end;
  };
  const auto fill = Fetch<Fill>(arguments);
  const uint64_t bytes = fill.end - reinterpret_cast<uintptr_t>(fill.to);
  if (!IsAWordSize(fill.word_bytes) || fill.pattern_words == 0 || fill.to == nullptr ||
      bytes == 0 || bytes > kMostBytes ||
      bytes % (uint64_t{fill.pattern_words} * fill.word_bytes) != 0) {
    return std::nullopt;
  }
  return {{nullptr, event::OpKind::kFill, bytes, {}, OwnerOf(fill.to)}};
}

}  // namespace gpurec::hsa
