#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "read/model/builder.h"

namespace gpurec::model {

// Shares the cost of each call of an operator among its kernels. Their results may come far apart,
// so it holds their rows for a while, and behind them those that follow, to keep their order.
// Ownership: borrows `builder`. Threads: one at a time.
class OperatorCalls {
 public:
  explicit OperatorCalls(Builder& builder) : builder_(builder) {}

  // A blank row for the next result of the process. It may be filled in until anything is added.
  GpuOp& AddRow(const Origin& origin, const event::Op& op) {
    if (held_.empty() && !HasACost(origin, op)) [[likely]] {
      return builder_.Add<GpuOp>();
    }
    return Hold(origin, op);
  }

  // Lets go of the calls that can have no more work, now that the trace has come to `time`. The
  // kernels of collectives go at once, since the rows of those are about to name them.
  void Release(Time time = Time::max());

  // Of the rows that it holds.
  std::optional<Time> EarliestStart() const;

 private:
  // The zone, and for a graph its replay.
  using Key = std::pair<Id, event::LaunchId>;

  struct Held {
    GpuOp row;
    Key key;  // Blank if it has no cost to share.
    bool is_gone = false;
  };

  // The node of a graph that has only the origin of its replay is no part of an operator there.
  // A reading with an allowance is of a live run, and wants its rows at once.
  bool HasACost(const Origin& origin, const event::Op& op) const {
    return origin.zones != nullptr && origin.zones->cost != nullptr && origin.zone != 0 &&
           (op.graph == 0 || origin.captured) && builder_.allowance() == nullptr;
  }

  GpuOp& Hold(const Origin& origin, const event::Op& op);
  void ReleaseOldest();

  Builder& builder_;
  std::deque<Held> held_;
  size_t fresh_ = 0;  // How many of the last of those have come since Release.
  std::map<Key, std::vector<GpuOp*>> calls_;  // That have yet to be shared out.
  std::deque<Key> paid_;  // The latest few, so that a very long kernel does not count them twice.
};

}  // namespace gpurec::model
