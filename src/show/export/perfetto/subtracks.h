#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "base/units.h"

namespace gpurec::perfetto {

// Deals the slices of one track, which come in order of their starts, each to the first lane that
// can take it. The time for one is the logarithm of how many are open.
// Threads: one at a time.
class Lanes {
 public:
  // If slices nest, a lane also takes one that its innermost slice contains.
  explicit Lanes(bool nests) : nests_(nests) {}

  // Calls `on_end(lane, end)` for each open slice that ends by `time`, in the order of their ends.
  template <class OnEnd>
  void EndUntil(Time time, OnEnd on_end) {
    for (; !ends_.empty() && ends_.top().first <= time; ends_.pop()) {
      const auto [end, lane] = ends_.top();
      open_[lane].pop_back();
      UpdateRoom(lane);
      on_end(lane, end);
    }
  }

  // Returns the lane, from 0, of a slice that starts at the time that EndUntil was last given.
  size_t Begin(Time end);

 private:
  using End = std::pair<Time, size_t>;

  void UpdateRoom(size_t lane);
  void Grow();

  bool nests_;
  std::vector<std::vector<Time>> open_;  // The ends in each lane, the innermost last.
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;

  // A binary tree with its root at 1 and a leaf for each lane. A node has the latest end that any
  // lane below it can take.
  std::vector<Time> room_;
};

}  // namespace gpurec::perfetto
