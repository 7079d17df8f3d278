#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace gpurec::imports {

// How far FindByte may read past what it finds.
constexpr size_t kSearchBytes = 16;

// The first byte from `at` on that passes `test`, which is given sixteen at a time and must be made
// of comparisons, & and |. There must be one.
template <class Test>
const char* FindByte(const char* at, const Test& test) {
  using Block = uint8_t __attribute__((vector_size(kSearchBytes)));
  for (;; at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, at, sizeof(block));
#ifdef __SSE2__
    using Hits = char __attribute__((vector_size(kSearchBytes)));
    const auto hits =
        static_cast<unsigned>(__builtin_ia32_pmovmskb128(std::bit_cast<Hits>(test(block))));
    if (hits != 0) return at + std::countr_zero(hits);
#else
    static_assert(std::endian::native == std::endian::little);
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2> >(test(block));
    if (low != 0) return at + (std::countr_zero(low) / 8);
    if (high != 0) return at + 8 + (std::countr_zero(high) / 8);
#endif
  }
}

}  // namespace gpurec::imports
