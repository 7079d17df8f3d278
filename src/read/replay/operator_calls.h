#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "read/model/builder.h"

namespace gpurec::model {

// Shares the cost of each call of an operator among its kernels. It holds their rows until other
// work has followed them, since only then is it known which they are.
// Ownership: borrows `builder`. Threads: one at a time.
class OperatorCalls {
 public:
  explicit OperatorCalls(Builder& builder) : builder_(builder) {}

  // A blank row for the next result of the process. It may be filled in until anything is added.
  GpuOp& AddRow(const Origin& origin, const event::Op& op) {
    if (open_.empty() && (origin.zones == nullptr || origin.zones->cost == nullptr)) [[likely]] {
      return builder_.Add<GpuOp>();
    }
    return Hold(origin, op);
  }

  // Lets go of the calls whose last work so far ended before `time`.
  void Release(Time time = Time::max());

  // Of the rows that it holds.
  std::optional<Time> EarliestStart() const;

 private:
  // The zone, and for a graph its replay.
  using Key = std::pair<Id, event::LaunchId>;

  struct Open {
    Key key;
    std::vector<GpuOp> rows;
  };

  GpuOp& Hold(const Origin& origin, const event::Op& op);
  void ReleaseIf(auto is_over);

  Builder& builder_;
  std::vector<Open> open_;
  std::deque<Key> paid_;  // The latest few, so that a straggler does not count them twice.
};

}  // namespace gpurec::model
