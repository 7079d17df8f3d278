#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace gpurec::cuda {

// A set of recent correlation ids.
// Threads: any. No lock.
class Marks {
 public:
  void Add(uint32_t correlation) {
    Word(correlation).fetch_or(Bit(correlation), std::memory_order_relaxed);
    any_.store(true, std::memory_order_release);
  }

  bool Has(uint32_t correlation) {
    return any_.load(std::memory_order_acquire) &&
           (Word(correlation).load(std::memory_order_relaxed) & Bit(correlation)) != 0;
  }

  void Remove(uint32_t correlation) {
    if (Has(correlation)) [[unlikely]] {
      Word(correlation).fetch_and(~Bit(correlation), std::memory_order_relaxed);
    }
  }

 private:
  // Far more calls than are ever made between a launch and its result.
  static constexpr uint32_t kWindow = uint32_t{1} << 22;

  static uint64_t Bit(uint32_t correlation) { return uint64_t{1} << (correlation % 64); }
  std::atomic<uint64_t>& Word(uint32_t correlation) { return words_[correlation % kWindow / 64]; }

  std::atomic<bool> any_ = false;
  std::array<std::atomic<uint64_t>, kWindow / 64> words_{};
};

// What the side that sees launches and the side that sees their results must tell each other.
// Threads: any. No lock.
class LaunchStatus {
 public:
  // For a launch that the trace has accounted for in another way, so that its results must go.
  void Drop(uint32_t correlation) { dropped_.Add(correlation); }
  bool IsDropped(uint32_t correlation) { return dropped_.Has(correlation); }

  // For a launch whose times may have been overwritten.
  void Spoil(uint32_t correlation) { spoilt_.Add(correlation); }
  bool IsSpoilt(uint32_t correlation) { return spoilt_.Has(correlation); }

  // For each new launch, since a far earlier one may have left its mark in the same place.
  void Keep(uint32_t correlation) {
    dropped_.Remove(correlation);
    spoilt_.Remove(correlation);
  }

  // Results are due for this many more operations.
  void NoteLaunch(uint32_t ops) { launched_.fetch_add(ops, std::memory_order_relaxed); }

  // How many, since the last call.
  uint64_t TakeLaunched() { return launched_.exchange(0, std::memory_order_relaxed); }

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
  std::atomic<uint64_t> launched_ = 0;
  std::atomic<bool> blind_ = false;
  std::atomic<bool> ever_faulted_ = false;
  std::atomic<bool> fault_unread_ = false;
  std::atomic<uint32_t> finished_ = 0;
  Marks dropped_;
  Marks spoilt_;
};

}  // namespace gpurec::cuda
