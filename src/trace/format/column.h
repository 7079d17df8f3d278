#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/file.h"

// Numbers in and out of a run of bytes: as LEB128, or raw.
namespace gpurec::format {

// A chunk has the right checksum and makes no sense.
class MalformedChunk : public Error {
 public:
  using Error::Error;
};

constexpr size_t kLongestNumber = 10;

// Writes into room that has been made for all that it is given.
class ColumnCursor {
 public:
  explicit ColumnCursor(uint8_t* at) : at_(at) {}

  void Put(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at_++ = static_cast<uint8_t>(value | 0x80);
    *at_++ = static_cast<uint8_t>(value);
  }

  // The length, then the bytes.
  void Put(ByteView bytes) {
    Put(bytes.size());
    at_ = std::ranges::copy(bytes, at_).out;
  }

  const uint8_t* at() const { return at_; }

 private:
  uint8_t* at_;
};

// Ownership: owns its bytes, and keeps their memory across Clear.
class ColumnWriter {
 public:
  // `write` puts at most `most` bytes through a cursor. For several numbers this is much quicker
  // than a Put for each, since a store of a byte makes the compiler load every member again.
  template <class Write>
  [[gnu::always_inline]] void PutUpTo(size_t most, Write write) {
    ColumnCursor cursor(Room(most));
    write(cursor);
    size_ = static_cast<size_t>(cursor.at() - bytes_.data());
  }

  void Put(uint64_t value) {
    PutUpTo(kLongestNumber, [&](ColumnCursor& cursor) { cursor.Put(value); });
  }

  void Put(ByteView bytes) {
    PutUpTo(kLongestNumber + bytes.size(), [&](ColumnCursor& cursor) { cursor.Put(bytes); });
  }

  template <class Number>
  void PutRaw(Number number) {
    std::memcpy(Room(sizeof(number)), &number, sizeof(number));
    size_ += sizeof(number);
  }

  ByteView bytes() const { return {bytes_.data(), size_}; }
  void Clear() { size_ = 0; }

 private:
  uint8_t* Room(size_t count) {
    if (size_ + count > bytes_.size()) [[unlikely]] {
      Grow(count);
    }
    return &bytes_[size_];
  }

  [[gnu::noinline]] void Grow(size_t count) { bytes_.resize(2 * (size_ + count)); }

  Bytes bytes_;
  size_t size_ = 0;
};

[[noreturn, gnu::cold]] inline void ThrowMalformed(const char* why) { throw MalformedChunk(why); }

// Throws MalformedChunk rather than read past its end.
// Ownership: borrows the bytes.
class ColumnReader {
 public:
  ColumnReader() = default;
  explicit ColumnReader(ByteView bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  uint64_t Get() {
    if (at_ != end_ && *at_ < 0x80) [[likely]] {
      return *at_++;
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const uint8_t byte = *at_++;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ThrowMalformed("a number runs past the end of its column");
  }

  // For several numbers with one CheckEnd after them. Each may read kLongestNumber bytes past the
  // end, so those must be there.
  uint64_t GetUnchecked() {
    uint64_t value = *at_++;
    if (value < 0x80) [[likely]] {
      return value;
    }
    value &= 0x7f;
    if (*at_ < 0x80) return value | (uint64_t{*at_++} << 7);
    for (int shift = 7; shift < 64; shift += 7) {
      const uint8_t byte = *at_++;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ThrowMalformed("a number is too long");
  }

  void CheckEnd() const {
    if (at_ > end_) ThrowMalformed("a number runs past the end of its column");
  }

  uint64_t GetAtMost(uint64_t limit) {
    const uint64_t value = Get();
    if (value > limit) ThrowMalformed("a number is over its limit");
    return value;
  }

  ByteView GetBytes() {
    const uint64_t size = Get();
    if (size > rest().size()) ThrowMalformed("a length runs past the end of its column");
    at_ += size;
    return {at_ - size, size};
  }

  template <class Number>
  Number GetRaw() {
    Number number = 0;
    if (rest().size() < sizeof(number)) ThrowMalformed("a column ends early");
    std::memcpy(&number, at_, sizeof(number));
    at_ += sizeof(number);
    return number;
  }

  ByteView rest() const { return {at_, end_}; }

 private:
  const uint8_t* at_ = nullptr;
  const uint8_t* end_ = nullptr;
};

}  // namespace gpurec::format
