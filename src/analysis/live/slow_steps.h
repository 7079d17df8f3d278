#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analysis/steps/steps.h"

namespace gpurec::analysis {

// How a step differs from those before it.
struct Slowness {
  Duration usual{};            // Zero if there were none.
  std::vector<Excess> excess;  // The largest first. It may be time that was not timed.
};

// Holds each step of one device against the recent ones of its kind, in bounded memory.
class SlowSteps {
 public:
  // With no limit, a step is slow if it is this much longer than nine in ten of those, and twice
  // as long. A busy host stops any program for some milliseconds now and then.
  static constexpr Duration kLeastExcess = std::chrono::milliseconds(50);

  explicit SlowSteps(std::optional<Duration> limit) : limit_(limit) {}

  // Steps must come in order.
  std::optional<Slowness> Judge(const Step& step, StepSource source, const TimeSpent& spent);

 private:
  class Recent {
   public:
    // Slow ones count for the lengths, so that a lasting change becomes usual.
    void Add(const Step& step, const TimeSpent& spent, bool is_slow);

    uint64_t count() const { return count_; }
    Duration Length(size_t percent) const;
    std::vector<Excess> ExcessOf(const TimeSpent& spent) const;

   private:
    static constexpr size_t kKept = 256;

    uint64_t count_ = 0;
    std::vector<Duration> lengths_;   // In a circle.
    std::array<BucketSums, 2> sums_;  // Of the latest few, and of kKept before them.
    std::array<uint64_t, 2> summed_{};
  };

  bool IsSlow(const Step& step, StepSource source, const Recent& like) const;

  std::optional<Duration> limit_;
  std::optional<Time> last_end_;
  Recent all_;
  std::map<uint8_t, Recent> by_kind_;
};

}  // namespace gpurec::analysis
