#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "read/model/builder.h"

namespace gpurec::model {

// Shares the cost of each call of an operator among its kernels. Their results may come far apart,
// so it holds their rows for a while.
// Ownership: borrows `builder`. Threads: one at a time.
class OperatorCalls {
 public:
  explicit OperatorCalls(Builder& builder) : builder_(builder) {}

  // A blank row for the next result of the process. It may be filled in until anything is added.
  GpuOp& AddRow(const Origin& origin, const event::Op& op) {
    if (origin.zones == nullptr || origin.zones->cost == nullptr) [[likely]] {
      return builder_.Add<GpuOp>();
    }
    return Hold(origin, op);
  }

  // Lets go of the calls that can have no more work, now that the trace has come to `time`.
  void Release(Time time = Time::max());

  // Of the rows that it holds.
  std::optional<Time> EarliestStart() const;

 private:
  // The zone, and for a graph its replay.
  using Key = std::pair<Id, event::LaunchId>;

  GpuOp& Hold(const Origin& origin, const event::Op& op);
  void ReleaseOldest();

  Builder& builder_;
  std::map<Key, std::vector<GpuOp>> calls_;
  std::deque<Key> order_;  // Of those, by their first results.
  size_t rows_ = 0;
  std::deque<Key> paid_;  // The latest few, so that a very long kernel does not count them twice.
};

}  // namespace gpurec::model
