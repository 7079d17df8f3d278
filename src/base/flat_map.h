#pragma once

#include <tsl/robin_map.h>

#include "base/hash.h"

namespace gpurec {

// The table takes a hash's low bits.
template <class Hash>
struct MixedHash {
  size_t operator()(const auto& key) const {
    const uint64_t product = Hash()(key) * kGoldenRatio;
    return product ^ (product >> 32);
  }
};

// For a table that can outgrow the caches: a lookup is one miss, where std::unordered_map has
// three. Entries move as it grows, and an iterator gives a value that can be changed by value().
template <class Key, class Value, class Hash = std::hash<Key>>
using FlatMap = tsl::robin_map<Key, Value, MixedHash<Hash>, std::equal_to<Key>,
                               std::allocator<std::pair<Key, Value>>, /*StoreHash=*/true>;

}  // namespace gpurec
