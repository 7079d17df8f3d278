#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/format/launch_table.h"

namespace gpurec::format {

struct OpenCall {
  event::Call call;
  event::LaunchId launch{};
  uint32_t thread = 0;
  uint64_t tag = 0;
};

// The calls that have not returned and the launches that have not reported back, at one point in
// the events of one process. Checkpoints restate it and readers join events through it. The `tag`
// of a call is the caller's own, and is handed back.
// Threads: one at a time.
class OpenWork {
 public:
  static constexpr size_t kMaxOpenCalls = 4096;
  static constexpr size_t kMaxPendingLaunches = size_t{1} << 17;

  void Begin(uint32_t thread, const event::Call& call, uint64_t tag);
  void Begin(uint32_t thread, const event::Launch& launch, uint64_t tag);

  // Nothing if the thread has no open call.
  std::optional<OpenCall> End(uint32_t thread, const event::CallEnd& end);

  // The launch behind `op`, or null. Valid until the next change.
  const PendingLaunch* Match(const event::Op& op);

  // Null unless it is pending. Valid until the next change.
  const PendingLaunch* Find(event::LaunchId launch) const;

  // The launch of the thread's innermost open call, likewise.
  const PendingLaunch* BeingMade(uint32_t thread) const;

  // In the order in which they began.
  const std::vector<OpenCall>& calls() const { return calls_; }
  std::vector<OpenCall> TakeCalls();
  std::vector<PendingLaunch> Launches() const;

  // Takes back one that was shed.
  void Restore(const PendingLaunch& pending);

  // Whether later work on its stream has ended.
  bool IsOvertaken(const event::Launch& launch) const;

  // When the work ahead of it on its stream was last known to start, or Time::min().
  Time QueuedUntil(const event::Launch& launch) const;

  // No pending work can start before this.
  std::optional<Time> EarliestStart() const;

  bool IsOverLimits() const {
    return calls_.size() > kMaxOpenCalls || launches_.size() > kMaxPendingLaunches;
  }

  // Gives up on the oldest calls or launches once there are more than the limits above.
  std::vector<OpenCall> ShedCalls();
  std::vector<PendingLaunch> ShedLaunches();

 private:
  static constexpr size_t kFinishedKept = 64;
  static constexpr size_t kIdleStreamsKept = 4096;

  struct StreamProgress {
    Time latest_ended;  // When the latest launch that has ended was made.
    Time last_start = Time::min();
    Time earlier_start = Time::min();  // The last of the launches before that latest one.
    event::LaunchId uncounted{};
  };

  PendingLaunch& KeepFinished(const PendingLaunch& launch);
  const PendingLaunch* FindFinished(event::LaunchId launch) const;
  void NoteProgress(const event::Launch& launch, const event::Op& op);
  const StreamProgress* ProgressOf(const event::Launch& launch) const;
  void ForgetIdleStreams();
  void ForgetStreams();
  static uint64_t StreamKey(const event::Launch& launch);

  std::vector<OpenCall> calls_;
  LaunchTable launches_;
  std::unordered_map<uint64_t, StreamProgress> streams_;
  std::pair<const uint64_t, StreamProgress>* last_stream_ = nullptr;
  std::vector<PendingLaunch> finished_;  // The latest few, in a circle.
  size_t finished_count_ = 0;
};

}  // namespace gpurec::format
