#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace gpurec::cuda {

// What the side that sees launches and the side that sees their results must tell each other.
// Threads: any. No lock.
class Ledger {
 public:
  // A launch that found no room is counted as one lost operation, so its result must go too.
  void Drop(uint32_t correlation) {
    Word(correlation).fetch_or(Bit(correlation), std::memory_order_relaxed);
    any_dropped_.store(true, std::memory_order_release);
  }

  // Whether it was dropped. Forgets that it was.
  bool TakeDropped(uint32_t correlation) {
    if (!any_dropped_.load(std::memory_order_acquire)) [[likely]] {
      return false;
    }
    const uint64_t bit = Bit(correlation);
    return (Word(correlation).fetch_and(~bit, std::memory_order_relaxed) & bit) != 0;
  }

  void NoteLaunch() {
    if (!launched_.load(std::memory_order_relaxed)) {
      launched_.store(true, std::memory_order_relaxed);
    }
  }

  // Whether there has been a launch since the last call.
  bool TakeLaunched() { return launched_.exchange(false, std::memory_order_relaxed); }

  // No more results will come.
  void GoBlind() { blind_.store(true, std::memory_order_relaxed); }
  bool blind() const { return blind_.load(std::memory_order_relaxed); }

 private:
  // Far more calls than are ever made between a launch and its result.
  static constexpr uint32_t kWindow = uint32_t{1} << 22;

  static uint64_t Bit(uint32_t correlation) { return uint64_t{1} << (correlation % 64); }
  std::atomic<uint64_t>& Word(uint32_t correlation) { return dropped_[correlation % kWindow / 64]; }

  std::atomic<bool> any_dropped_ = false;
  std::atomic<bool> launched_ = false;
  std::atomic<bool> blind_ = false;
  std::array<std::atomic<uint64_t>, kWindow / 64> dropped_{};
};

}  // namespace gpurec::cuda
