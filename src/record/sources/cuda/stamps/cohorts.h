#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "record/sources/common/result.h"

namespace gpurec::cuda::stamps {

// How a launch is timed when it is drawn.
enum class Method : uint8_t {
  kNone,     // It cannot be, safely or truly.
  kGated,    // Between a gate and a stamp.
  kUngated,  // Between two stamps, since the call takes longer than a gate may wait.
  kTwin,
};

// Whether the call holds up the host.
enum class Blocking : uint8_t { kNever, kMay, kUntilDone };

// Launches that are taken to last alike: of one kernel with one grid after one other kernel, of one
// kind and size of copy, or of one graph. Each cohort has samples of its own.
// Threads: any, for the atomics. They are only statistics, so an update may be lost in a race.
struct alignas(64) Cohort {
  static constexpr uint64_t kCertain = uint64_t{1} << 32;

  // One launch in this many is drawn. Not for a cohort that has no method.
  uint16_t interval() const { return static_cast<uint16_t>(kCertain / odds.load()); }
  void set_interval(uint64_t every) {
    odds = kCertain / std::clamp<uint64_t>(every, 1, UINT16_MAX);
  }

  // What every launch reads comes first, in one cache line.
  event::CohortId id{};
  event::NameId name{};
  event::OpKind kind{};
  Method method{};
  Blocking blocking{};
  std::atomic<uint32_t> launches = 0;          // It wraps.
  std::atomic<uint64_t> odds = 0;              // That a launch is drawn, out of kCertain.
  std::atomic<Duration> length{};              // The mean, of those that were timed.
  std::atomic<Duration> cost{};                // Of a sample.
  std::atomic<uint32_t> longest_interval = 1;  // While the budget allows.
  std::atomic<bool> planned = false;
  std::atomic<bool> queued = false;  // Its latest sample stood behind other work on the GPU.

  sources::Result result;  // What a sample reports, but for its times and its place.

  // These are the controller's.
  uint32_t samples = 0;
  uint32_t launches_planned_for = 0;
  double variance = 0;
  double rate = 0;  // Launches a nanosecond.
};

// The cohorts of a process.
// Ownership: they never move or go.
// Threads: any. May throw std::bad_alloc.
class Cohorts {
 public:
  // Past this, launches that differ only in their details share a cohort.
  static constexpr size_t kMaxDetailed = size_t{1} << 14;

  // `coarse` tells what is launched, and `detail` the rest. Once the ids are used up, it gives one
  // that has none.
  Cohort& Find(uint64_t coarse, uint64_t detail, const sources::Result& result, Method method,
               Blocking blocking = Blocking::kNever);

  template <class Visit>
  void ForEach(Visit visit) {
    const std::scoped_lock lock(mutex_);
    std::ranges::for_each(all_, visit);
  }

 private:
  std::mutex mutex_;
  std::deque<Cohort> all_;
  Cohort nameless_;
  std::unordered_map<uint64_t, Cohort*> by_key_;
};

}  // namespace gpurec::cuda::stamps
