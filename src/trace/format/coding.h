#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/units.h"
#include "trace/event/events.h"

// How the fields of events become the numbers in a chunk.
namespace gpurec::format {

constexpr size_t kMaxFields = 64;

// Event types from here up must be understood: a reader that meets an unknown one stops.
constexpr unsigned kFirstRequiredType = 128;

// Times are kept below 2^60 ns, 36 years, so that no sum of a few of them can overflow.
constexpr uint64_t kTimeMask = (uint64_t{1} << 60) - 1;

enum class Coding : uint8_t {
  kPlain = 0,
  kDelta = 1,  // From the same field of the previous event of this type.
  kTime = 2,   // From the previous time in the chunk, in a column of its own.
  kText = 3,
};

template <class Field>
constexpr Coding kCodingOf = Coding::kPlain;
template <>
inline constexpr Coding kCodingOf<event::LaunchId> = Coding::kDelta;
template <>
inline constexpr Coding kCodingOf<event::ZoneId> = Coding::kDelta;
template <>
inline constexpr Coding kCodingOf<event::AllocationId> = Coding::kDelta;
template <>
inline constexpr Coding kCodingOf<event::EventNumber> = Coding::kDelta;
template <>
inline constexpr Coding kCodingOf<Time> = Coding::kTime;
template <>
inline constexpr Coding kCodingOf<std::string_view> = Coding::kText;

constexpr uint64_t ZigZag(uint64_t delta) { return (delta << 1) ^ (0 - (delta >> 63)); }
constexpr uint64_t UnZigZag(uint64_t code) { return (code >> 1) ^ (0 - (code & 1)); }

template <class Field>
constexpr uint64_t ToNumber(Field field) {
  if constexpr (std::is_same_v<Field, Time>) {
    return static_cast<uint64_t>(ToNs(field)) & kTimeMask;
  } else if constexpr (std::is_same_v<Field, double>) {
    return __builtin_bswap64(std::bit_cast<uint64_t>(field));  // Round values become short numbers.
  } else if constexpr (std::is_signed_v<Field>) {
    return ZigZag(static_cast<uint64_t>(int64_t{field}));
  } else {
    return static_cast<uint64_t>(field);
  }
}

template <class Field>
constexpr Field FromNumber(uint64_t number) {
  if constexpr (std::is_same_v<Field, Time>) {
    return TimeFromNs(static_cast<int64_t>(number & kTimeMask));
  } else if constexpr (std::is_same_v<Field, double>) {
    return std::bit_cast<double>(__builtin_bswap64(number));
  } else if constexpr (std::is_signed_v<Field>) {
    return static_cast<Field>(UnZigZag(number));
  } else {
    return static_cast<Field>(number);
  }
}

// Calls `visit(index, field)` for each stored field of `event`, in order. A part that has fields of
// its own stands for those. Returns the next index.
template <class Event, class Visit>
constexpr size_t ForEachField(Event& event, Visit&& visit, size_t index = 0) {
  const auto step = [&]<class Field>(Field& field) {
    if constexpr (requires { typename Field::Stored; }) {
      index = ForEachField(field, visit, index);
    } else {
      visit(index++, field);
    }
  };
  Event::Stored::ForEach(event, step);
  return index;
}

// Events that follow one another on one thread, and the place in its ring that they came from.
struct Strand {
  uint32_t thread = 0;
  uint32_t slot = 0;
  uint64_t sequence = 0;  // 0 if they came from no ring.
  uint32_t end = 0;

  bool operator==(const Strand&) const = default;
};

}  // namespace gpurec::format
