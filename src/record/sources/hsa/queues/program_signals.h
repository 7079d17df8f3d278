#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/hash.h"
#include "record/sources/hsa/queues/timebase.h"

namespace gpurec::hsa {

// The GPU writes the times of work into its completion signal. Where ours took the place of the
// program's, this keeps those times for the program to ask for. An entry is never removed, since
// the runtime hands out the same few handles again.
// Threads: Find, Note and Forget are for any, and take no lock. The rest are for one at a time.
class ProgramSignals {
 public:
  class Entry {
   public:
    // The work that the signal now waits for, or kNone if it gets that work's times by itself.
    void Note(event::LaunchId launch) { latest_.store(launch, std::memory_order_relaxed); }

    void Keep(event::LaunchId launch, Ticks ticks) {
      if (launch != latest_.load(std::memory_order_relaxed)) return;
      kept_ = launch;
      ticks_ = ticks;
    }

    std::optional<Ticks> Kept() const {
      const bool current =
          kept_ != event::LaunchId::kNone && kept_ == latest_.load(std::memory_order_relaxed);
      return current ? std::optional(ticks_) : std::nullopt;
    }

   private:
    friend ProgramSignals;

    std::atomic<uint64_t> handle_ = 0;
    std::atomic<event::LaunchId> latest_{};
    event::LaunchId kept_{};
    Ticks ticks_;
  };

  enum class IfAbsent : uint8_t { kNothing, kAdd };

  // Null if it is not there, or finds no room.
  Entry* Find(hsa_signal_t signal, IfAbsent if_absent = IfAbsent::kNothing) {
    if (signal.handle == 0) return nullptr;
    const size_t home = (signal.handle * kGoldenRatio) >> (64 - kSlotBits);
    for (size_t probe = 0; probe < kMostProbes; ++probe) {
      Entry& entry = entries_[(home + probe) % entries_.size()];
      uint64_t held = entry.handle_.load(std::memory_order_relaxed);
      if (held == 0 && if_absent == IfAbsent::kNothing) return nullptr;
      if (held == 0 && entry.handle_.compare_exchange_strong(held, signal.handle)) return &entry;
      if (held == signal.handle) return &entry;
    }
    return nullptr;
  }

  // For every use of a signal in which ours does not take its place.
  void Forget(hsa_signal_t signal) {
    if (Entry* entry = Find(signal)) entry->Note(event::LaunchId::kNone);
  }

 private:
  static constexpr int kSlotBits = 16;
  static constexpr size_t kMostProbes = 64;

  std::array<Entry, size_t{1} << kSlotBits> entries_;
};

}  // namespace gpurec::hsa
