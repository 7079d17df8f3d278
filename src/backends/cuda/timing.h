#pragma once

#include <atomic>

#include "backends/cuda/cupti_library.h"

namespace gpurec::cuda {

// Switches CUPTI's activity records on and off, between launches.
// Ownership: borrows `cupti`.
// Threads: any, and none waits for another. A launch that overlaps a switch cannot know whether it
// was timed, which the State that it sees before and after will tell it.
class Timing {
 public:
  // Counts up through off, switching, on, switching.
  enum class State : uint32_t {};

  explicit Timing(const Cupti& cupti) : cupti_(cupti) {}

  // Sets CUPTI up, and switches on if `on`. Throws Error.
  void Start(bool on);

  // Switches off, and puts back what Start has set. No launch may call Want any more.
  void Stop() noexcept;

  State Want(bool on) noexcept {
    const State now = state();
    const bool as_wanted = on ? IsOn(now) : IsOff(now);
    return as_wanted ? now : Switch(now);
  }

  State state() const { return state_.load(std::memory_order_acquire); }

  static bool IsOff(State state) { return static_cast<uint32_t>(state) % 4 == 0; }
  static bool IsOn(State state) { return static_cast<uint32_t>(state) % 4 == 2; }

 private:
  State Switch(State from) noexcept;
  void SetAttributes(bool ours) const noexcept;

  const Cupti& cupti_;
  std::atomic<State> state_{};
};

}  // namespace gpurec::cuda
