#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "trace/format/column.h"

// Differences of times. Their size repeats and their low bits are noise, so each is split like a
// float: a symbol for its exponent and top four bits, which zstd packs well, and the rest as plain
// bits. This takes a sixth less room than LEB128.
namespace gpurec::format {

constexpr uint8_t kNegativeSymbol = 254;  // The next symbol is of the magnitude.
constexpr uint8_t kWideSymbol = 255;      // All 64 bits follow.

class TimeColumnWriter {
 public:
  // `delta` is signed, in two's complement.
  void Put(uint64_t delta) {
    constexpr int kWidestBits = 33;
    const bool negative = static_cast<int64_t>(delta) < 0;
    const uint64_t magnitude = negative ? 0 - delta : delta;
    const auto width = static_cast<int>(std::bit_width(magnitude));
    if (width > kWidestBits) [[unlikely]] {
      symbols_.PutRaw(kWideSymbol);
      PutBits(delta, 32);
      PutBits(delta >> 32, 32);
      return;
    }
    if (negative) symbols_.PutRaw(kNegativeSymbol);
    const auto low_bits = static_cast<unsigned>(std::max(width - 4, 0));
    symbols_.PutRaw(static_cast<uint8_t>((uint64_t{low_bits} << 3) + (magnitude >> low_bits)));
    PutBits(magnitude, low_bits);
  }

  size_t size() const { return symbols_.bytes().size() + bits_.bytes().size(); }

  // Hands each of the two columns to `take`, which must clear it.
  template <class Take>
  void Finish(Take take) {
    if (pending_count_ > 0) PutBits(0, 32 - pending_count_);
    take(symbols_);
    take(bits_);
  }

 private:
  void PutBits(uint64_t value, unsigned count) {
    pending_ |= (value & ((uint64_t{1} << count) - 1)) << pending_count_;
    pending_count_ += count;
    if (pending_count_ < 32) return;
    bits_.PutRaw(static_cast<uint32_t>(pending_));
    pending_ >>= 32;
    pending_count_ -= 32;
  }

  ColumnWriter symbols_;
  ColumnWriter bits_;
  uint64_t pending_ = 0;
  unsigned pending_count_ = 0;
};

// Throws MalformedChunk rather than read past its end.
// Ownership: borrows the bytes.
class TimeColumnReader {
 public:
  // Takes its two columns from `in`.
  explicit TimeColumnReader(ColumnReader& in) : symbols_(in.GetBytes()), bits_(in.GetBytes()) {}

  uint64_t Get() {
    const auto symbol = symbols_.GetRaw<uint8_t>();
    if (symbol < kNegativeSymbol) [[likely]] {
      return Magnitude(symbol);
    }
    if (symbol == kNegativeSymbol) return 0 - Magnitude(symbols_.GetRaw<uint8_t>());
    const uint64_t low = GetBits(32) & UINT32_MAX;
    return low | (GetBits(32) << 32);
  }

 private:
  struct Meaning {
    uint64_t high_bits;
    uint32_t low_mask;
    uint32_t low_count;
  };

  static constexpr std::array<Meaning, 256> kMeanings = [] {
    std::array<Meaning, 256> meanings{};
    for (unsigned symbol = 0; symbol < meanings.size(); ++symbol) {
      const unsigned count = std::max(symbol >> 3, 1U) - 1;
      meanings[symbol] = {uint64_t{symbol - (count << 3)} << count, (1U << count) - 1, count};
    }
    return meanings;
  }();

  uint64_t Magnitude(uint8_t symbol) {
    const Meaning& meaning = kMeanings[symbol];
    return meaning.high_bits | (GetBits(meaning.low_count) & meaning.low_mask);
  }

  // Only the lowest `count` of the result are meant. The words are little-endian, so their bits are
  // in the order of the bytes.
  uint64_t GetBits(unsigned count) {
    const size_t byte = bits_read_ / 8;
    uint64_t word = 0;
    if (byte + sizeof(word) <= bits_.size()) [[likely]] {
      std::memcpy(&word, &bits_[byte], sizeof(word));
    } else {
      word = LastWord(count);
    }
    word >>= bits_read_ % 8;
    bits_read_ += count;
    return word;
  }

  [[gnu::noinline]] uint64_t LastWord(unsigned count) const {
    if (bits_read_ + count > 8 * bits_.size()) ThrowMalformed("a column ends early");
    uint64_t word = 0;
    for (size_t byte = bits_.size(); byte-- > bits_read_ / 8;) word = (word << 8) | bits_[byte];
    return word;
  }

  ColumnReader symbols_;
  ByteView bits_;
  size_t bits_read_ = 0;
};

}  // namespace gpurec::format
