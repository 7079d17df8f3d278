#pragma once

#include <map>
#include <vector>

#include "analysis/timeline/device_timeline.h"

namespace gpurec::analysis {

// The work on one device whose launches were all counted, and timed only by samples from each
// cohort. It fills the timeline in with the work that was not timed. In the end it estimates that
// work again from all the samples, as each cohort's count times its mean.
class CohortTotals {
 public:
  // Of a name's total, at about 95%.
  struct Error {
    Duration value() const { return Scaled(Duration(1), std::sqrt(squares) + bias); }
    void operator+=(const Error& more) { *this = {squares + more.squares, bias + more.bias}; }

    double squares = 0;  // From sampling, which adds up in quadrature,
    double bias = 0;     // and from the stamps, which does not.
  };

  struct Result {
    TimeSpent correction;       // To what the timeline was given. Its counts wrap.
    std::vector<Error> errors;  // By the name's slot.
    Duration busy_error{};
    int64_t more_kernels = 0;  // Than the timeline was given.
    std::vector<Entry> never_timed;
  };

  // `work` is what the timeline got for it. The operations of one launch must come together.
  void AddTimed(const model::GpuOp& op, const Work& work);

  // `own` is the bucket that its own row gives.
  void AddUnsampled(const model::GpuOp& op, const Bucket* own, DeviceTimeline& timeline);

  // Keeps only sums of a process that has ended.
  void Forget(const model::Process& process);

  Result Finish();

 private:
  // Weighted.
  struct Moments {
    double sum = 0;
    double squares = 0;
  };

  struct Part {
    const Bucket* bucket = nullptr;
    double count = 0;  // These two are weighted.
    double ns = 0;
  };

  // An operation of a sample, with the time taken out in which none of them ran.
  struct Piece {
    Work work;
    Duration offset{};
    int64_t gaps_before = 0;
  };

  struct Cohort {
    const Bucket* bucket = nullptr;  // Of a launch that was not timed.
    uint64_t unsampled = 0;
    Entry placed;  // Those of them that were placed with no pattern, by their reckoned lengths.
    double bias_ns = 0;  // Of each operation.
    double weights = 0;
    double squared_weights = 0;
    std::map<uint32_t, Part> parts;     // By bucket.
    std::map<size_t, Moments> by_name;  // Of a sample's total for that name.
    model::Id open_call = 0;            // The latest sample.
    double open_weight = 0;
    std::vector<Work> open;
    bool pattern_is_stale = false;
    std::vector<Piece> pattern;  // What a launch is taken to have run.
    Duration pattern_length{};
  };

  static void Close(Cohort& cohort);
  static void RenewPattern(Cohort& cohort);
  void Place(const model::GpuOp& op, Work work, DeviceTimeline& timeline);
  void PlacePattern(const model::GpuOp& op, const Cohort& cohort, DeviceTimeline& timeline);
  void Estimate(const Cohort& cohort);
  void Conclude(Cohort& cohort);

  std::map<std::pair<model::Id, event::CohortId>, Cohort> cohorts_;
  BucketSums placed_;
  BucketSums timed_;
  BucketSums estimate_;  // These three are of the cohorts that have been concluded.
  BucketSums never_timed_;
  std::vector<Error> errors_;
};

}  // namespace gpurec::analysis
