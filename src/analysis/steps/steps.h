#pragma once

#include <optional>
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

// Where the host says that one step ends and the next begins.
struct StepLimit {
  enum class Kind : uint8_t {
    kCloses,
    kOpens,  // No step ends there: it is the first of the run, or of a profiler's cycle.
    kHole,   // Nothing was recorded for a while from then on.
  };

  Time time;
  const model::Name* name = nullptr;
  StepSource source{};
  Kind kind{};
  uint32_t process = 0;
  Time earliest = Time::min();  // For the next step to start on the device.
};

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
  uint64_t ops = 0;      // Those that have times.
  double blocks = 0;     // Of its kernels, as far as they are known.
  uint32_t request = 0;  // From 1, or 0 if that is not known.
  uint8_t kind = 0;      // See StepKinds.

  // Not part of the warm-up, cut by a hole in the recording, or a last step unlike the others.
  bool steady = true;
  bool interrupted = false;  // By such a hole.

  Duration length() const { return end - start; }
  Duration idle() const { return length() - busy; }
};

// By the nearest rank, so that it is the length of a real step. `sorted` must not be empty.
Duration Percentile(const std::vector<Duration>& sorted, size_t percent);

// The steps on one device. The figures are those of the steady steps.
struct Steps {
  StepSource source{};
  const model::Name* name = nullptr;  // Of the first zone or mark.
  uint64_t count = 0;
  uint64_t warm_up = 0;       // The first steps, if they are much slower than the rest.
  uint64_t steady_count = 0;  // These two leave the warm-up out,
  uint64_t timed_count = 0;   // and this one the steps with no timed work as well.
  Duration steady_time{};
  Duration median{};
  Duration p99{};
  Time steady_start;
  Time steady_end;
  Step slowest;
  std::vector<Excess> slowest_excess;  // The largest first.
  Step idlest;
  std::vector<Excess> idlest_excess;
  std::vector<Step> list;  // In order.
  bool sampled = false;    // The list is a random sample.

  // Of a sequence: what a step ends with, and its backward passes if it has several.
  const Bucket* last_launch = nullptr;
  uint64_t micro_batches = 0;

  uint64_t requests = 0;  // If not 0, the steps of this kind decode, and the others are prefills.
  uint8_t decode = 0;
  std::optional<Duration> prefill_median;

  bool IsPrefill(const Step& step) const { return requests > 0 && step.kind != decode; }
  Duration mean() const {
    return steady_time / std::max<int64_t>(static_cast<int64_t>(steady_count), 1);
  }

  // Of the steady steps in the list, the shortest first: all, or only the prefills or the others.
  std::vector<Duration> SteadyLengths(std::optional<bool> prefills = std::nullopt) const;
};

}  // namespace gpurec::analysis
