#pragma once

#include <atomic>
#include <mutex>
#include <random>

#include "base/units.h"

namespace gpurec::sources {

// Chooses the launches to time, so that timing costs a given share of the program's time. Launches
// fall into stretches, which begin at each replay of a graph or else every few milliseconds. Of
// every N stretches one is drawn at random, so no rhythm of the program's can bias the choice, and
// N follows the rate of the work.
// Threads: any. Only the first launch of a stretch takes a lock, and never waits for it.
class Sampler {
 public:
  static constexpr auto kLongestStretch = std::chrono::milliseconds(20);
  static constexpr uint32_t kMaxWeight = 10'000;

  struct alignas(8) Choice {
    uint32_t sample = 0;  // As in event::Launch, as is the next.
    uint16_t weight = 0;
    bool timed = true;
  };

  // With no budget, everything is timed. Borrows `budget_ppm`, which may change between sessions.
  Sampler(const uint32_t* budget_ppm, uint64_t seed) : budget_ppm_(budget_ppm), random_(seed) {}

  // For a launch of `ops` operations. The budget is taken to be `detail` times as large.
  Choice Choose(bool is_replay, uint32_t ops, Time now, double detail = 1) noexcept {
    if (*budget_ppm_ == 0) [[likely]] {
      return {};
    }
    if (is_replay || now - start_.load(std::memory_order_relaxed) >= kLongestStretch)
      Advance(is_replay, now, detail);
    ops_.fetch_add(ops, std::memory_order_relaxed);
    return choice_.load(std::memory_order_relaxed);
  }

 private:
  void Advance(bool is_replay, Time now, double detail) noexcept;
  uint32_t PlanWeight(bool is_replay, double detail) const;

  const uint32_t* budget_ppm_;
  std::atomic<Time> start_{Time()};
  std::atomic<uint64_t> ops_ = 0;
  std::atomic<Choice> choice_{Choice()};
  std::mutex mutex_;
  std::mt19937_64 random_;
  double mean_ops_ = 0;  // Of recent stretches, as is the next.
  double mean_ns_ = 0;
  uint32_t left_ = 0;   // Of the N stretches under way,
  uint32_t drawn_ = 0;  // and how many will be left when the drawn one begins.
};

}  // namespace gpurec::sources
