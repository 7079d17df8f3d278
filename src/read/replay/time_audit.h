#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "trace/format/open_work.h"

namespace gpurec::model {

// Finds the times of one process's CUDA work that cannot be true. A device whose clock is merely
// ahead, or a little behind, loses none.
//
// CUPTI leaves a graph instrumented when timing is switched off, so a replay that is not timed may
// write its ends over those of the last that was. Such a replay is judged as a whole.
// Threads: one at a time.
class TimeAudit {
 public:
  // A call that returned once a stream, or with no stream the whole context, had nothing to do.
  void NoteWait(uint32_t thread, event::StreamId stream, Time start, Time end);

  // A graph was replayed with no timing at `time`, or may have been from then on.
  void NoteUntimedReplay(Time time);

  bool has_untimed_replays() const { return !untimed_replays_.empty(); }

  // Whether `op` took longer than from its launch until its stream was known to be idle.
  bool IsTooLong(const event::Op& op, const format::PendingLaunch& launch) const {
    const event::StreamId stream = launch.launch.stream;
    return op.end - op.start > kSlack && stream != event::StreamId::kNone &&
           Exceeds(op.end - op.start, launch, stream);
  }

  // Whether `op` began earlier before its launch than any fit of two clocks could explain. CUPTI
  // now and then gives an operation that it read while it ran a start of several seconds ago.
  static bool StartsTooEarly(const event::Op& op, const format::PendingLaunch& launch) {
    return launch.launch.time - op.start > kWorstClockFit;
  }

  // `nodes` are timed, and of one launch. The verdict holds for those that come later too.
  void JudgeReplay(std::span<const event::Op* const> nodes, const format::PendingLaunch& launch);

  bool WasOverwritten(event::LaunchId launch) const {
    return !overwritten_.empty() && overwritten_.contains(launch);
  }

 private:
  // For the coarseness of two clocks.
  static constexpr Duration kSlack = std::chrono::microseconds(50);
  static constexpr Duration kWorstClockFit = std::chrono::milliseconds(100);

  struct Wait {
    Time start;
    Time end;
  };

  bool Exceeds(Duration length, const format::PendingLaunch& launch, event::StreamId stream) const;

  // By thread, since only that shows a wait to have begun after a launch was complete.
  std::map<std::pair<uint32_t, event::StreamId>, std::deque<Wait>> waits_;
  std::set<Time> untimed_replays_;
  std::set<event::LaunchId> overwritten_;
};

}  // namespace gpurec::model
