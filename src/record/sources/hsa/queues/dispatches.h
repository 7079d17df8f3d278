#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "record/sources/hsa/queues/program_signals.h"
#include "record/sources/hsa/queues/timer.h"

namespace gpurec::hsa {

// A kernel that has been submitted and not yet let go.
struct Dispatch {
  static constexpr uint64_t kNoIndex = UINT64_MAX;

  // What the GPU fires our signal for. Another tool may put its own in the kernel's packet.
  enum class Timed : uint8_t { kKernel, kNotYetKnown, kOtherPacket };

  Timer timer;
  std::atomic<Timed> timed{};
  event::Kernel kernel;                 // All but its times and state.
  std::optional<event::Transfer> blit;  // What to report in its place.
  uint64_t position = 0;                // How many packets had been written before it.
  Time launched;
  ProgramSignals::Entry* programs_signal = nullptr;
  std::atomic<uint64_t> hardware_index = kNoIndex;  // Known only if it needs scratch.
  bool waits_for_earlier = false;
  bool held = false;  // Its result must wait for the record of its scratch.
  bool reported = false;
  std::atomic<Dispatch*> later = nullptr;
};

// The dispatches of one queue, oldest first. Those that are let go are used again with their
// signals, so nothing is allocated unless more are in flight than ever before.
// Threads: one adds and one reads at a time, and neither waits for the other.
class Dispatches {
 public:
  static constexpr size_t kMostInFlight = size_t{1} << 17;

  // For the adder: one to fill in, with its timer armed, and the same one until it is added. Null
  // if there is no room. Throws std::bad_alloc.
  Dispatch* Blank() {
    if (blank_ == nullptr && oldest_ != let_go_.load(std::memory_order_acquire)) {
      blank_ = std::exchange(oldest_, oldest_->later.load(std::memory_order_relaxed));
    }
    if (blank_ == nullptr && all_.size() < kMostInFlight) blank_ = &all_.emplace_back();
    return blank_ != nullptr && blank_->timer.Arm() ? blank_ : nullptr;
  }

  void AddBlank() {
    blank_->hardware_index.store(Dispatch::kNoIndex, std::memory_order_relaxed);
    blank_->held = blank_->reported = false;
    blank_->later.store(nullptr, std::memory_order_relaxed);
    newest_->later.store(blank_, std::memory_order_release);
    newest_ = std::exchange(blank_, nullptr);
  }

  // For the reader. Each gives null at the end.
  Dispatch* First() const { return After(*let_go_.load(std::memory_order_relaxed)); }
  static Dispatch* After(const Dispatch& one) { return one.later.load(std::memory_order_acquire); }

  void LetGoOfReported() {
    Dispatch* last = let_go_.load(std::memory_order_relaxed);
    for (Dispatch* one = First(); one != nullptr && one->reported; one = After(*one)) last = one;
    let_go_.store(last, std::memory_order_release);
  }

 private:
  std::deque<Dispatch> all_{1};
  Dispatch* oldest_ = &all_.front();
  Dispatch* newest_ = oldest_;
  Dispatch* blank_ = nullptr;
  std::atomic<Dispatch*> let_go_ = oldest_;  // The last such. It stays, to lead to the next.
};

}  // namespace gpurec::hsa
