#pragma once

#include <functional>
#include <random>
#include <vector>

#include "analysis/steps/kinds.h"
#include "analysis/steps/steps.h"

namespace gpurec::analysis {

// Keeps one device's charges step by step, in bounded memory.
class StepLog {
 public:
  struct Result {
    Steps steps;
    TimeSpent whole;
    TimeSpent steady;  // The whole, if there are no steps.
    TimeSpent warm_up;
  };

  // Past `max_steps`, the list of steps is a sample.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): one trace always gives the same report.
  StepLog(size_t max_steps, uint64_t first_number)
      : max_steps_(max_steps), first_number_(first_number) {}

  // For the step under way.
  BucketSums& open() { return open_; }

  // Makes start-up of all that has been charged, and forgets the steps so far.
  void Restart();

  // What is open belongs to no step.
  void Abandon();

  // Closes the step under way, and fills in its number and how it was spent. `observer` may be
  // empty.
  using Observer = std::function<void(const Step&, const TimeSpent&)>;
  void Close(Step step, const Observer& observer = {});

  // All that has been charged, in steps or not.
  TimeSpent SoFar() const;

  uint64_t count() const { return count_; }

  Result Finish();

 private:
  // Each of so many first steps may be warm-up by itself.
  static constexpr size_t kEarlySteps = 8;
  static constexpr size_t kMostSeries = 40;

  struct Detailed {
    Step step;
    TimeSpent spent;
  };

  // Steps in a row. Warm-up can end only where one series does, so a new one begins at each step
  // that may be the first of the steady state.
  struct Series {
    TimeSpent spent;  // Of all but the last series, whose sums are in `latest_`.
    Step first;
    Step last;
    uint64_t count = 0;
    uint64_t timed = 0;
    Duration time{};
    Duration least_idle = Duration::max();
    Detailed slowest;
    Detailed idlest;
  };

  bool BeginsSeries(const Step& step) const;
  void Sample(const Step& step);
  size_t CountWarmUp(const Steps& steps) const;

  size_t max_steps_;
  uint64_t first_number_;
  uint64_t count_ = 0;
  BucketSums open_;
  BucketSums outside_;
  BucketSums latest_;
  std::vector<Series> series_;
  StepKinds kinds_;
  std::vector<Step> early_;
  std::vector<Step> sample_;  // Of the others.
  std::minstd_rand random_;
};

}  // namespace gpurec::analysis
