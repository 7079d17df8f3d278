#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/timeline/device_timeline.h"
#include "read/model/sdk_rows.h"

// What a trace does not measure, and so must be estimated.
namespace gpurec::analysis {

// Scales the operations that were timed under a budget up to all that were launched.
class Extrapolation {
 public:
  // The operations of one sample must come together.
  void Add(const model::GpuOp& op, const Bucket* bucket);

  // What the operations that were not timed come to.
  const TimeSpent& untimed() const { return untimed_.spent(); }

  // How far each name's total may be off, at about 95%. By the name's slot.
  std::vector<Duration> TakeErrors();

 private:
  struct Series {
    double now = 0;  // Nanoseconds, in this sample and in the one before.
    double before = 0;
  };

  struct Samples {
    uint32_t number = 0;
    double weight = 1;
    bool is_first = true;
    std::map<size_t, Series> by_name;
  };

  void Close(Samples& samples);

  BucketSums untimed_;
  std::map<model::Id, Samples> by_process_;
  std::vector<double> variances_;
};

// The replays of one process's CUDA graphs. Nearly all that they cost is in the calls that launch
// them, which are measured if they are timed, and it counts only while the GPU is waiting for those
// calls.
class Replays {
 public:
  // The timed operations of one replay must come together.
  void AddNode(const model::GpuOp& op);
  void AddCall(Duration length, bool timed);

  uint64_t nodes() const { return nodes_; }

  // In nanoseconds: all of it, and the part that stays while nothing is timed.
  std::pair<double, double> Cost() const;

 private:
  bool LastWasAwaited() const;

  uint64_t timed_calls_ = 0;
  uint64_t untimed_calls_ = 0;
  Duration timed_call_time_{};
  uint64_t timed_ = 0;
  uint64_t nodes_ = 0;
  uint64_t awaited_ = 0;  // Of the timed replays before the last.
  model::Id last_call_ = 0;
  uint64_t last_nodes_ = 0;
  Duration last_lag_{};
};

// How much of each thing one process recorded.
struct Recorded {
  void AddTimed(const model::GpuOp& op);
  void AddUnsampled(const model::GpuOp& op);
  void Add(const model::Allocation& allocation);
  void Add(const event::Spending& more);

  uint64_t timed_ops = 0;    // But for the nodes in `replays`.
  uint64_t awaited_ops = 0;  // Those of them that ran as soon as they were launched.
  uint64_t unsampled_launches = 0;
  uint64_t samples = 0;  // That follow a gap.
  uint64_t allocations = 0;
  uint64_t cuda_allocations = 0;  // Those of them that were calls to the CUDA driver.
  uint64_t zones = 0;
  Replays replays;
  std::optional<event::Spending> spent;  // If it measured that itself.
  Duration cooling{};  // The times between launches, each up to cost::kCoolingTime.
  Time last_launch{};
};

// What recording added to one process's time.
struct RecorderCost {
  Duration time{};
  double share = 0;
  double unsampled_share = 0;     // The part of that which no budget can lower.
  std::optional<double> budget;   // Of --overhead.
  std::optional<Duration> setup;  // Set if the rest was measured in the run. It is in no share.
  Duration raised{};              // For how long triggers had raised the budget.

  bool over_budget() const { return budget && share > *budget; }
};

// `device` may be null. Nothing for another profiler's trace, or if no time passed.
std::optional<RecorderCost> EstimateCost(const model::Process& process, const Recorded& recorded,
                                         const DeviceSummary* device);

}  // namespace gpurec::analysis
