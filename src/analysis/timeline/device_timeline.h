#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/dependencies/replayer.h"
#include "analysis/findings/finding.h"
#include "analysis/hardware/utilization.h"
#include "analysis/ranks/collectives.h"
#include "analysis/steps/finder.h"
#include "analysis/steps/step_log.h"
#include "analysis/timeline/idle.h"
#include "analysis/timeline/power.h"
#include "analysis/zones/long_run.h"

namespace gpurec::analysis {

// What is known of one rank's use of one device.
struct DeviceSummary {
  const model::Device* device = nullptr;
  const model::Process* process = nullptr;  // The first, if several share the rank and the device.
  std::optional<uint32_t> rank;
  uint64_t kernels = 0;
  Duration kernel_time{};
  bool of_zones = false;  // Zones on streams stand for its work, so busy means inside one.
  uint64_t zones = 0;     // How many do.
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
  TimeSpent lead_in;  // The first step's gap before all work, which `whole` lacks.
  TimeSpent steady;
  TimeSpent warm_up;  // The steps before the steady ones.
  Communication communication;
  Throttling throttling;  // These two in the steady state.
  std::optional<PowerDraw> power;
  Utilization use;
  Framework framework{};
  TimeSpent use_once_scratch;      // The allocations of it, by their kernels, in the whole run.
  std::vector<LongRun> long_runs;  // Of the zones on its streams.
  std::vector<Finding> findings;   // Those that need no other device to be seen.
};

struct TimelineOptions {
  size_t max_steps = 0;
  uint64_t first_step = 1;
  bool may_find_cycle = true;
  const model::Device* device = nullptr;

  // If set, the run is replayed: unchanged, and with each of these.
  std::optional<std::span<const WhatIf>> changes;

  // Is told of each part of idle time, with the work that ends its gap.
  std::function<void(const Blame&, const Work&)> on_idle;

  // Is told of each part of the critical path.
  std::function<void(const Blame&)> on_critical;

  // If set, the run is live: it is followed with SettleNow, and this is told of each step.
  std::function<void(const Step&, StepSource, const TimeSpent&)> on_step;

  // All the work from then on is given, so the device was idle until the first of it. If this is
  // not known, the time before the first work is charged to nothing.
  std::optional<Time> whole_from = Time::min();
};

// Goes through the work of one device in order, which arrives in only rough order, and charges all
// of its time: busy or idle, step by step. Memory is bounded.
// Ownership: borrows `buckets`. Its parts point to one another, so it stays where it is made.
class DeviceTimeline {
 public:
  DeviceTimeline(Buckets& buckets, TimelineOptions options);
  DeviceTimeline(const DeviceTimeline&) = delete;
  DeviceTimeline& operator=(const DeviceTimeline&) = delete;
  ~DeviceTimeline() = default;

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

  // Work that has no times was launched then, so the gap round it is not idle. With a `bucket`, it
  // is known to have run, and so is a part of its step.
  void AddUntimed(Time launched, const Bucket* bucket = nullptr, model::Id call = 0);

  // Most of its work will be reckoned, and so come later than the samples among it.
  void ExpectReckoned() {
    reckoned_ = true;
    finder_.DistrustPlaces();
  }

  // Work that has no length may have run in this time, so no gap in it is idle.
  void AddBlindSpot(Time start, Time end) { cutter_.AddBlindSpot(start, end, max_held_); }

  // Those of a lesser source than the best so far are ignored. Of several processes, the last to
  // have opened a step is followed.
  void Add(const StepLimit& limit);

  HostLog& host() { return host_; }
  CollectiveLog& collectives() { return collectives_; }

  // Copies the limits that another timeline has not yet passed.
  void InheritSteps(const DeviceTimeline& other);

  // Lets go of work that starts before `time`, except for the newest `keep` of all.
  void Settle(Time time, size_t keep);

  // The same however little there is, and with the steps that end before `time`. Time::max() is
  // for the end of the run.
  void SettleNow(Time time);

  // Of the work that has been let go of: only its start, its span and the whole.
  DeviceSummary SoFar() const;

  // Holds no more operations than this from now on.
  void HoldAtMost(size_t count);

  // Fills in only what follows from the work.
  DeviceSummary Finish();

 private:
  static constexpr size_t kMaxHeld = size_t{1} << 20;

  // A step with more operations is replayed in pieces.
  static constexpr size_t kLongestStretch = size_t{1} << 13;

  bool FindsSteps() const { return options_.may_find_cycle && source_ <= StepSource::kSequence; }
  bool IsLive() const { return static_cast<bool>(options_.on_step); }
  void Search(Time before, bool last);
  void Fold(Time before, size_t keep);
  void TrimHost(Time horizon);
  void Sweep(size_t index, Time first_launch);
  void CutGap(size_t index, Time first_launch);
  void CountEarlyWait(const Gap& gap, const Work& next);
  void CountWaste(size_t index, Time covered);
  void CountHeldOpen(size_t index, Time covered);
  void CountGapUntil(Time time);
  void PassLimit(Time device_done, const Work* next);
  void CloseStep(Time end, Time host_end, bool steady);
  void Replay(std::optional<DependencyGraph::Limit> limit = std::nullopt);
  void FinishSteps();
  void TakeOffLeadIn(TimeSpent& whole) const;

  Buckets& buckets_;
  TimelineOptions options_;
  HostLog host_;
  GapCutter cutter_{buckets_, host_};
  std::vector<Work> held_;
  std::vector<Time> first_launches_;  // For each of those being folded: of it and all after it.
  size_t max_held_ = kMaxHeld;  // Beyond it, the older half is settled whether or not it may be.
  bool in_order_ = true;
  bool exact_ = true;
  bool reckoned_ = false;
  size_t next_fold_ = StepFinder::kWindow;  // Counts the rows of the host, too.
  Time folded_until_ = Time::min();

  BusyUnion busy_;
  std::optional<Time> first_start_;
  Work last_work_;              // That which ends last so far.
  std::vector<Blame> gap_;      // What is yet to be counted of the gap at hand.
  std::vector<Blame> lead_in_;  // The first step's gap before all work, which is not in the span.
  bool gap_is_untimed_ = false;
  CollectiveLog collectives_;

  struct Dependencies {
    Dependencies(HostLog& host, Buckets& buckets, std::span<const WhatIf> changes,
                 const model::Device* device)
        : graph(host, buckets), replayer(changes, device) {}

    DependencyGraph graph;
    Replayer replayer;
    bool begins_step = true;
  };

  std::unique_ptr<Dependencies> dependencies_;  // Null if nothing is replayed.

  StepLog log_;
  StepFinder finder_{host_, IsLive()};
  StepSource source_{};
  const model::Name* step_name_ = nullptr;
  std::deque<StepLimit> limits_;
  bool limits_in_order_ = true;
  std::optional<uint32_t> stepper_;  // The process whose steps are followed, once one has begun.
  Step step_;                        // The one under way.
  bool interrupted_ = false;
  uint64_t previous_ops_ = 0;
  Time last_launched_ = Time::min();
};

}  // namespace gpurec::analysis
