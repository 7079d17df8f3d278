#pragma once

#include <numeric>
#include <vector>

#include "base/units.h"

namespace gpurec::analysis {

// Sets of the numbers below a count, which only ever merge. A link may say how far one's clock is
// from the other's, and the offsets within a set then follow from the links that made it.
class LinkedSets {
 public:
  explicit LinkedSets(size_t count) : parents_(count), offsets_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  // The lowest of its set.
  size_t First(size_t index) {
    while (index != parents_[index]) {
      const size_t parent = parents_[index];
      offsets_[index] += offsets_[parent];
      index = parents_[index] = parents_[parent];
    }
    return index;
  }

  // What to add to its times to have those of the lowest.
  Duration OffsetOf(size_t index) {
    First(index);
    Duration offset{};
    for (; index != parents_[index]; index = parents_[index]) offset += offsets_[index];
    return offset;
  }

  // The times of `other` plus `offset` are those of `one`. Within a set, it changes nothing.
  void Link(size_t one, size_t other, Duration offset = {}) {
    const size_t first = First(one);
    const size_t second = First(other);
    if (first == second) return;
    offset += OffsetOf(one) - OffsetOf(other);
    parents_[std::max(first, second)] = std::min(first, second);
    offsets_[std::max(first, second)] = first < second ? offset : -offset;
  }

 private:
  std::vector<size_t> parents_;
  std::vector<Duration> offsets_;  // To the parent's.
};

}  // namespace gpurec::analysis
