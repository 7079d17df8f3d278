#pragma once

#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "analysis/timeline/buckets.h"

// The rounds of a program's main loop.
namespace gpurec::analysis {

// A later one takes the place of an earlier one.
enum class StepSource : uint8_t { kNone, kSequence, kZone, kMark };

std::string_view ToString(StepSource source);

// Whether a zone or a mark is called `wanted`, with or without a number after that. If `wanted` is
// empty, whether it has a name that steps usually have.
bool NamesAStep(std::string_view name, std::string_view wanted);

// A step ends when the host has moved on and the work launched so far has run, and the next one
// starts then. So steps leave no time out, however far ahead of the device the host is.
struct Step {
  uint64_t number = 0;  // From 1.
  Time start;
  Time end;
  Time host_start;  // Its work was launched between these two.
  Time host_end;
  Duration busy{};
  Duration exposed_comm{};
  uint64_t ops = 0;    // Those that have times.
  bool steady = true;  // Neither part of the warm-up, nor a last step that is unlike the others.

  Duration length() const { return end - start; }
};

// The steps on one device. The figures are those of the steady steps.
struct Steps {
  StepSource source{};
  const model::Name* name = nullptr;  // Of the first zone or mark.
  uint64_t count = 0;
  uint64_t warm_up = 0;       // The first steps, if they are much slower than the rest.
  uint64_t steady_count = 0;  // These two leave the warm-up out,
  uint64_t timed_count = 0;   // and this one the steps with no timed work as well.
  Duration median{};
  Duration p99{};
  Time steady_start;
  Time steady_end;
  Step slowest;
  std::vector<Excess> slowest_excess;  // The largest first.
  std::vector<Step> list;              // In order.
  bool sampled = false;                // The list is a random sample.

  // Of the steady steps in the list, the shortest first.
  std::vector<Duration> SteadyLengths() const;
};

// Keeps one device's charges step by step, in bounded memory.
class StepLog {
 public:
  struct Result {
    Steps steps;
    TimeSpent whole;
    TimeSpent steady;  // The whole, if there are no steps.
  };

  // Past `max_steps`, the list of steps is a sample.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): one trace always gives the same report.
  StepLog(size_t max_steps, uint64_t first_number)
      : max_steps_(max_steps), first_number_(first_number) {}

  // For the step under way.
  BucketSums& open() { return open_; }

  // Makes start-up of all that has been charged, and forgets the steps so far.
  void Restart();

  // Closes the step under way, and fills in its number and how it was spent.
  void Close(Step step);

  uint64_t count() const { return count_; }

  // What is still open belongs to no step.
  Result Finish();

 private:
  static constexpr size_t kMaxWarmUp = 8;

  struct Detailed {
    Step step;
    TimeSpent spent;
  };

  void Sample(const Step& step);
  uint64_t CountWarmUp() const;

  size_t max_steps_;
  uint64_t first_number_;
  uint64_t count_ = 0;
  BucketSums open_;
  BucketSums outside_;
  std::vector<Detailed> early_;  // Those that may turn out to be warm-up, and an odd last one.
  BucketSums later_;
  uint64_t later_count_ = 0;
  uint64_t later_timed_ = 0;
  Time later_end_;
  std::vector<Step> sample_;
  Detailed slowest_later_;
  std::minstd_rand random_;
};

}  // namespace gpurec::analysis
