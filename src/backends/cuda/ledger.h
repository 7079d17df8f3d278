#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace gpurec::cuda {

// What the side that sees launches and the side that sees their results must tell each other.
// Threads: any. No lock.
class Ledger {
 public:
  // For a launch that the trace has accounted for in another way, so that its results must go.
  void Drop(uint32_t correlation) {
    Word(correlation).fetch_or(Bit(correlation), std::memory_order_relaxed);
    any_dropped_.store(true, std::memory_order_release);
  }

  bool IsDropped(uint32_t correlation) {
    return any_dropped_.load(std::memory_order_acquire) &&
           (Word(correlation).load(std::memory_order_relaxed) & Bit(correlation)) != 0;
  }

  // For each new launch, since a far earlier one may have left its mark in the same place.
  void Keep(uint32_t correlation) {
    if (IsDropped(correlation)) [[unlikely]] {
      Word(correlation).fetch_and(~Bit(correlation), std::memory_order_relaxed);
    }
  }

  void NoteLaunch() {
    if (!launched_.load(std::memory_order_relaxed)) {
      launched_.store(true, std::memory_order_relaxed);
    }
  }

  // Whether there has been a launch since the last call.
  bool TakeLaunched() { return launched_.exchange(false, std::memory_order_relaxed); }

  // The program has seen this launch finish, so its result is due.
  void NoteFinished(uint32_t correlation) {
    if (correlation > finished()) finished_.store(correlation, std::memory_order_relaxed);
  }
  uint32_t finished() const { return finished_.load(std::memory_order_relaxed); }

  // A call has failed because of a GPU fault. True only the first time.
  bool NoteFault() { return !ever_faulted_.exchange(true) && !fault_unread_.exchange(true); }
  bool TakeFault() { return fault_unread_.exchange(false); }

  // No more results will come.
  void SetBlind(bool blind) { blind_.store(blind, std::memory_order_relaxed); }
  bool blind() const { return blind_.load(std::memory_order_relaxed); }

 private:
  // Far more calls than are ever made between a launch and its result.
  static constexpr uint32_t kWindow = uint32_t{1} << 22;

  static uint64_t Bit(uint32_t correlation) { return uint64_t{1} << (correlation % 64); }
  std::atomic<uint64_t>& Word(uint32_t correlation) { return dropped_[correlation % kWindow / 64]; }

  std::atomic<bool> any_dropped_ = false;
  std::atomic<bool> launched_ = false;
  std::atomic<bool> blind_ = false;
  std::atomic<bool> ever_faulted_ = false;
  std::atomic<bool> fault_unread_ = false;
  std::atomic<uint32_t> finished_ = 0;
  std::array<std::atomic<uint64_t>, kWindow / 64> dropped_{};
};

}  // namespace gpurec::cuda
