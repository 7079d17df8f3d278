#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/event/events.h"

namespace gpurec::format {

// The collectives of one process whose kernels have not reported back, and how far it has got in
// each group. Checkpoints restate it and readers tie collectives to kernels through it.
// Threads: one at a time.
class OpenCollectives {
 public:
  static constexpr size_t kMaxOpen = size_t{1} << 16;
  static constexpr size_t kMaxLanes = size_t{1} << 16;

  using List = std::vector<event::Collective>;

  // A group, the process's place in it, and a lane.
  using LaneKey = std::tuple<uint64_t, event::Maybe, event::Lane>;
  struct Standing {
    event::Collective latest;  // In the stage kStanding.
    uint64_t launched = 0;     // The highest sequence that is past its call.
  };

  // The events that follow are this thread's.
  void Select(uint32_t thread);

  void Add(event::Collective collective);

  void Add(const event::Launch& launch) {
    if (launch.kind != event::OpKind::kKernel && launch.kind != event::OpKind::kGraph) return;
    if (!thread_.launching.empty() || thread_.range != event::ZoneId::kNone) [[unlikely]] {
      TieTo(launch);
    }
    thread_.last_launch = launch.id;
    thread_.captured = false;
  }

  void Add(const event::CallEnd& end) {
    thread_.captured |= end.outcome == event::Outcome::kCaptured;
  }

  bool has_tied() const { return !tied_.empty(); }

  // Those of one kernel, or of all that a launch ran.
  List Take(const event::Op& kernel);
  List Take(event::LaunchId launch);

  // Those that will have no kernel: the ones known so far, or at the end all that are left.
  List TakeLoose() { return std::exchange(loose_, {}); }
  List TakeAll();

  void KeepTied(const std::function<bool(event::LaunchId)>& is_pending);

  // The events from which another would come to the same state.
  List Restate() const;

  const std::map<LaneKey, Standing>& standings() const { return standings_; }

  // How many an older NCCL told of only at their capture, or apart from any launch.
  uint64_t missed_in_graphs() const { return missed_in_graphs_; }

 private:
  struct Thread {
    List launching;
    event::LaunchId last_launch{};
    event::ZoneId range{};  // Of the last launch, if only ranges tied it.
    bool captured = false;
  };
  using Tie = std::pair<event::LaunchId, event::ZoneId>;

  void NoteStanding(const event::Collective& collective);
  void Loosen(List collectives);
  void TieTo(const event::Launch& launch);
  void TieTo(event::LaunchId launch, event::Collective collective);

  uint32_t thread_id_ = 0;
  Thread thread_;
  std::unordered_map<uint32_t, Thread> other_threads_;
  std::map<LaneKey, Standing> standings_;
  std::map<std::pair<LaneKey, uint64_t>, event::Collective> called_;  // With the sequence.
  std::multimap<Tie, event::Collective> tied_;
  List loose_;
  uint64_t missed_in_graphs_ = 0;
};

}  // namespace gpurec::format
