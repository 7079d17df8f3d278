#pragma once

#include <deque>
#include <span>
#include <vector>

#include "analysis/steps/cycle.h"
#include "analysis/steps/steps.h"
#include "analysis/timeline/host_log.h"

namespace gpurec::analysis {

// Finds the steps of a program that marks none, from the order of its launches. Those whose work
// was not timed count too.
// Ownership: borrows `host`.
class StepFinder {
 public:
  // One that is `live` remembers launches, for Review.
  explicit StepFinder(HostLog& host, bool live = false) : host_(host), live_(live) {}

  // A cycle is looked for in this many launches at once.
  static constexpr size_t kWindow = size_t{1} << 17;

  // `call` tells the operations of one launch from the next.
  void AddUntimed(Time launched, const Bucket* bucket, model::Id call);
  size_t untimed() const { return untimed_.size(); }

  // Launches have the stacks of samples, which may be from another time.
  void DistrustPlaces() { trusts_places_ = false; }

  // There is none yet, or what repeated was only start-up.
  bool NeedsCycle() const;

  // Looks at `work` and the untimed launches, and takes neither. If it finds a new cycle, it gives
  // the limit at which its first step begins. After a failure it passes over some chances, unless
  // this is the last.
  std::optional<StepLimit> Search(std::span<const Work> work, bool last);

  // For a run that is under way, in place of Search. Now and then it looks at the recent launches
  // too, and changes to their cycle if the program has moved on to another loop.
  std::optional<StepLimit> Review(std::span<const Work> work, bool last);

  // Takes `work` and the untimed launches before `until`, and appends where steps end. Work must
  // come in the order of its starts.
  void Follow(std::span<const Work> work, Time until, std::deque<StepLimit>& limits);

  const std::optional<Cycle>& cycle() const { return cycle_; }

 private:
  void Gather(std::span<const Work> work, size_t untimed);
  bool WaitedSince(const Launch& before, const Launch& launch) {
    return before.reads_back || host_.WaitsBetween(before.time, launch.time);
  }
  bool AreAlike(const Cycle& one, const Cycle& other) const;
  void NoteWaits(std::span<Launch> launches, const Launch* before);
  StepLimit Adopt(const Cycle& cycle, const Launch& first);
  void Take(const Launch& launch, const Cycle& cycle, std::deque<StepLimit>& limits);
  void EndRound(std::deque<StepLimit>& limits);

  HostLog& host_;
  bool live_;
  std::deque<Launch> recent_;
  uint64_t followed_ = 0;  // Launches, as is the next.
  uint64_t next_review_ = 0;
  bool trusts_places_ = true;
  bool by_spare_ = false;  // It was the last to set `left_`.
  bool opens_ = false;     // The round under way began unseen.
  std::vector<Launch> untimed_;
  std::vector<Launch> launches_;
  std::optional<Cycle> cycle_;
  size_t searches_failed_ = 0;
  size_t chances_to_pass_ = 0;

  Time first_;        // When the first round was launched,
  Time round_start_;  // and the one under way.
  std::optional<Launch> previous_;
  Time covered_ = Time::min();
  size_t in_round_ = 0;
  std::optional<size_t> left_;  // Launches until the round ends, once its anchor has come.
};

}  // namespace gpurec::analysis
