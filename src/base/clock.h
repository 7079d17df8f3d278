#pragma once

#include <cstdint>
#include <ctime>

#include "base/units.h"

namespace gpurec {

// The clock of one recording: the cycle counter where the kernel trusts it, else CLOCK_MONOTONIC.
// It starts level with CLOCK_MONOTONIC and keeps one rate, so every process that holds a copy reads
// the same time, and the time never steps.
// Ownership: a plain value, which may live in shared memory.
// Threads: any.
class Clock {
 public:
  // Measures the counter's rate, which takes a few milliseconds.
  static Clock Calibrate();

  bool reads_counter() const { return ns_per_tick_ != 0; }

  [[gnu::always_inline]] Time Now() const noexcept {
    if (!reads_counter()) [[unlikely]] {
      return TimeFromNs(ReadNs(CLOCK_MONOTONIC));
    }
    const auto scaled = static_cast<__uint128_t>(ReadTicks() - origin_ticks_) * ns_per_tick_;
    return TimeFromNs(origin_ns_ + static_cast<int64_t>(scaled >> kFractionBits));
  }

  static uint64_t ReadTicks() noexcept {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return static_cast<uint64_t>(ReadNs(CLOCK_MONOTONIC));
#endif
  }

  static int64_t ReadNs(clockid_t clock) noexcept {
    timespec now{};
    clock_gettime(clock, &now);
    return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
  }

 private:
  static constexpr int kFractionBits = 32;

  uint64_t origin_ticks_ = 0;
  int64_t origin_ns_ = 0;
  uint64_t ns_per_tick_ = 0;  // Fixed point. Zero selects CLOCK_MONOTONIC.
};

}  // namespace gpurec
