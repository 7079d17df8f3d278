#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "base/units.h"

namespace gpurec::perfetto {

// Deals the slices of one track, which come in order of their starts, each to the first subtrack
// that can take it. The time for one is the logarithm of how many are open. Threads: one at a time.
class Subtracks {
 public:
  // If slices nest, a subtrack also takes one that its innermost slice contains.
  explicit Subtracks(bool nests) : nests_(nests) {}

  // Calls `on_end(subtrack, end)` for each open slice that ends by `time`, in the order of their
  // ends.
  template <class OnEnd>
  void EndUntil(Time time, OnEnd on_end) {
    for (; !ends_.empty() && ends_.top().first <= time; ends_.pop()) {
      const auto [end, subtrack] = ends_.top();
      open_[subtrack].pop_back();
      UpdateRoom(subtrack);
      on_end(subtrack, end);
    }
  }

  // Returns the subtrack, from 0, of a slice that starts at the time that EndUntil was last given.
  size_t Begin(Time end);

 private:
  using End = std::pair<Time, size_t>;

  void UpdateRoom(size_t subtrack);
  void Grow();

  bool nests_;
  std::vector<std::vector<Time>> open_;  // The ends in each subtrack, the innermost last.
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;

  // A binary tree with its root at 1 and a leaf for each subtrack. A node has the latest end that
  // any subtrack below it can take.
  std::vector<Time> room_;
};

}  // namespace gpurec::perfetto
