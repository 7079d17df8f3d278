#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/hash.h"

namespace gpurec::recorder {

// Folds one more word into a key, well enough that two keys never meet in practice.
inline uint64_t Mix(uint64_t key, uint64_t word) {
  const __uint128_t product =
      static_cast<__uint128_t>(key ^ word ^ (kGoldenRatio >> 1)) * kGoldenRatio;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Remembers an id for each of many keys, in a fixed space; a key may push out another.
// Threads: one at a time.
template <class Id>
class Memo {
 public:
  // `make()` gives the id for a key that is not there. kNone is not kept.
  template <class Make>
  Id Find(uint64_t key, Make make) {
    Entry& entry = entries_[key % entries_.size()];
    if (entry.key != key || entry.id == Id::kNone) [[unlikely]] {
      entry = {key, make()};
    }
    return entry.id;
  }

 private:
  struct Entry {
    uint64_t key = 0;
    Id id{};
  };

  std::array<Entry, 4096> entries_;
};

}  // namespace gpurec::recorder
