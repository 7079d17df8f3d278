#pragma once

#include <deque>
#include <optional>
#include <queue>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/ranks/collectives.h"
#include "analysis/steps/cycle.h"
#include "analysis/steps/steps.h"
#include "analysis/timeline/idle.h"
#include "analysis/timeline/throttle.h"

namespace gpurec::analysis {

// What is known of one rank's use of one device.
struct DeviceSummary {
  const model::Device* device = nullptr;
  const model::Process* process = nullptr;  // The first, if several share the rank and the device.
  std::optional<uint32_t> rank;
  uint64_t kernels = 0;
  Duration kernel_time{};
  Time start;
  Duration span{};
  BusyTimes times;
  IdleTimes idle;
  Duration untimed{};                  // Gaps in which work may have run that has no times.
  std::optional<Duration> busy_error;  // Set if most of the work was not timed, but reckoned.
  bool exact = true;  // If not, work came too far out of order and busy times are lower bounds.
  bool exact_causes = true;  // If not, the host did too much at once to say why all gaps came.
  Steps steps;
  TimeSpent whole;
  TimeSpent steady;
  CollectiveLog collectives;
  Throttling throttling;
  TimeSpent use_once_scratch;     // The allocations of it, by their kernels, in the whole run.
  std::vector<Finding> findings;  // Those that need no other device to be seen.
};

// Where the host says that one step ends, or that the first begins.
struct StepLimit {
  Time time;
  const model::Name* name = nullptr;
  StepSource source{};
};

struct TimelineOptions {
  size_t max_steps = 0;
  uint64_t first_step = 1;
  bool may_find_cycle = true;

  // All the work from then on is given, so the device was idle until the first of it. If this is
  // not known, the time before the first work is charged to nothing.
  std::optional<Time> whole_from = Time::min();
};

// Goes through the work of one device in order, which arrives in only rough order, and charges all
// of its time: busy or idle, step by step. Memory is bounded.
// Ownership: borrows `buckets`.
class DeviceTimeline {
 public:
  DeviceTimeline(Buckets& buckets, const TimelineOptions& options)
      : buckets_(buckets),
        options_(options),
        host_(buckets),
        log_(options.max_steps, options.first_step) {}

  // The caller fills in the rest at once: a struct that is built and then copied stalls on its own
  // narrow stores.
  Work& AddWork(Time start) {
    if (held_.size() >= max_held_) Fold(Time::max(), max_held_ / 2);
    exact_ &= start >= folded_until_;
    in_order_ &= held_.empty() || held_.back().start <= start;
    Work& work = held_.emplace_back();
    work.start = start;
    return work;
  }

  // Most of its work will be reckoned, and so come later than the samples among it.
  void ExpectReckoned() { reckoned_ = true; }

  // Work that has no length may have run in this time, so no gap in it is idle.
  void AddBlindSpot(Time start, Time end);

  // These must come in order. Those of a lesser source than the best so far are ignored.
  void Add(const StepLimit& limit);

  HostLog& host() { return host_; }

  // Copies the limits that another timeline has not yet passed.
  void InheritSteps(const DeviceTimeline& other);

  // Lets go of work that starts before `time`, except for the newest `keep` of all.
  void Settle(Time time, size_t keep);

  // Holds no more operations than this from now on.
  void HoldAtMost(size_t count);

  // Fills in only what follows from the work.
  DeviceSummary Finish();

 private:
  static constexpr size_t kMaxHeld = size_t{1} << 20;

  // A cycle is looked for in this many operations at once.
  static constexpr size_t kSearchWindow = size_t{1} << 17;

  bool NeedsCycle() const;
  void Search(Time before);
  void Fold(Time before, size_t keep);
  void TrimHost(Time before);
  void Sweep(size_t index);
  bool BeginsRound(size_t index);
  void BeginRound(const Work& work, Time device_done, bool after_untimed);
  void CarveBlindSpots(Time until);
  void CountWaste(size_t index, Time covered);
  void ExplainLeadIn(const Work& first);
  void CountGapUntil(Time time);
  void PassLimit(Time device_done);
  void CloseStep(Time end, Time host_end, bool steady = true);
  void FinishSteps();

  Buckets& buckets_;
  TimelineOptions options_;
  HostLog host_;
  std::vector<Work> held_;
  size_t max_held_ = kMaxHeld;  // Beyond it, the older half is settled whether or not it may be.
  bool in_order_ = true;
  bool exact_ = true;
  bool reckoned_ = false;
  size_t next_fold_ = kSearchWindow;  // Counts the rows of the host, too.
  Time folded_until_ = Time::min();

  using Stretch = std::pair<Time, Time>;
  std::priority_queue<Stretch, std::vector<Stretch>, std::greater<>> blind_spots_;
  Time blind_until_ = Time::min();

  BusyUnion busy_;
  std::optional<Time> first_start_;
  event::StreamId last_stream_{};  // Of the work that ends last so far.
  std::vector<Blame> gap_;         // What is yet to be counted of the gap at hand.
  std::vector<Blame> lead_in_;  // The first step's gap before all work, which is not in the span.
  CollectiveLog collectives_;

  StepLog log_;
  StepSource source_{};
  const model::Name* step_name_ = nullptr;
  std::deque<StepLimit> limits_;
  std::optional<Cycle> cycle_;
  size_t cycle_begins_in_ = 0;  // Operations to pass over before its first round.
  size_t searches_failed_ = 0;
  size_t folds_until_search_ = 0;
  bool stepping_ = false;
  Time first_step_start_;
  Step step_;  // The one under way.
  uint64_t previous_ops_ = 0;
  Time last_launched_ = Time::min();
};

}  // namespace gpurec::analysis
