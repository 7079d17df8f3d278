#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace gpurec::recorder {

// Folds one more word into a key, well enough that two keys never meet in practice.
inline uint64_t Mix(uint64_t key, uint64_t word) {
  // The halves of one product. GCC would pass a variable of 128 bits through memory.
  const uint64_t factor = key ^ word ^ (kGoldenRatio >> 1);
  return (factor * kGoldenRatio) ^
         static_cast<uint64_t>((__uint128_t{factor} * kGoldenRatio) >> 64);
}

// Remembers a small value for each of many mixed keys. A look-up reads one cache line of a table
// that is only as large as its keys need. Once that is at its limit, a key may push out another.
// Threads: one at a time. May throw std::bad_alloc.
template <class Value>
class Memo {
 public:
  // `make()` gives the value for a key that is not there. An empty value is not kept.
  template <class Make>
  Value Find(uint64_t key, Make make) {
    if (const Value found = Peek(key); found != Value()) return found;
    const Value value = make();
    if (value != Value()) Add({key, value});
    return value;
  }

  // Empty if it is not there.
  [[gnu::always_inline]] Value Peek(uint64_t key) const {
    const auto& entries = sets_[key & mask_].entries;
    if (entries.front().key == key) [[likely]] {
      return entries.front().value;
    }
    for (const Entry& entry : entries) {
      if (entry.key == key) return entry.value;
    }
    return Value();
  }

 private:
  static constexpr size_t kFirstSets = 16;
  static constexpr size_t kMaxSets = 16384;

  struct Entry {
    uint64_t key = 0;
    Value value{};
  };

  // The newest comes first.
  struct alignas(64) Set {
    std::array<Entry, 4> entries;

    bool full() const { return entries.back().value != Value(); }
    void Push(const Entry& entry) {
      std::shift_right(entries.begin(), entries.end(), 1);
      entries.front() = entry;
    }
  };
  static_assert(sizeof(Set) == 64);

  Set& SetOf(uint64_t key) { return sets_[key & mask_]; }

  [[gnu::noinline]] void Add(const Entry& entry) {
    while (SetOf(entry.key).full() && sets_.size() < kMaxSets) {
      const std::vector<Set> before = std::exchange(sets_, std::vector<Set>(sets_.size() * 2));
      mask_ = sets_.size() - 1;
      for (const Set& old : before) {
        for (const Entry& kept : old.entries) {
          if (kept.value != Value()) SetOf(kept.key).Push(kept);
        }
      }
    }
    SetOf(entry.key).Push(entry);
  }

  size_t mask_ = kFirstSets - 1;
  std::vector<Set> sets_ = std::vector<Set>(kFirstSets);
};

}  // namespace gpurec::recorder
