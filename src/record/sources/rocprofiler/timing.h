#pragma once

#include <atomic>
#include <mutex>

#include "record/sources/rocprofiler/sdk.h"

namespace gpurec::rocprofiler {

// Switches the contexts that time work, so that a pause or a budget spares the program their cost.
// Ownership: borrows `sdk`.
// Threads: any. Only a change takes a lock.
class Timing {
 public:
  // It differs after any change.
  enum class State : uint64_t {};

  Timing(const Sdk& sdk, Sdk::Context for_kernels, Sdk::Context for_copies)
      : sdk_(sdk), for_kernels_(for_kernels), for_copies_(for_copies) {}

  State state() const { return State{changes_.load()}; }

  State Want(bool on) {
    if (const uint64_t changes = changes_; IsOn(changes) == on) [[likely]] {
      return State{changes};
    }
    const std::scoped_lock lock(mutex_);
    // The state never says that it is on while it is not.
    if (on && !IsOn(changes_) && sdk_.start_context(for_kernels_) == ROCPROFILER_STATUS_SUCCESS) {
      if (times_copies_) sdk_.start_context(for_copies_);
      ++changes_;
    } else if (!on && IsOn(changes_)) {
      ++changes_;
      sdk_.stop_context(for_kernels_);
      sdk_.stop_context(for_copies_);
    }
    return state();
  }

  bool times_copies() const { return times_copies_; }

  // For good.
  void StopTimingCopies() {
    const std::scoped_lock lock(mutex_);
    if (times_copies_.exchange(false)) sdk_.stop_context(for_copies_);
  }

 private:
  static bool IsOn(uint64_t changes) { return changes % 2 == 1; }

  const Sdk& sdk_;
  Sdk::Context for_kernels_;
  Sdk::Context for_copies_;
  std::mutex mutex_;
  std::atomic<uint64_t> changes_ = 0;
  std::atomic<bool> times_copies_ = true;
};

}  // namespace gpurec::rocprofiler
