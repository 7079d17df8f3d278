#include "base/clock.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/text.h"

namespace gpurec {
namespace {

constexpr auto kCalibration = std::chrono::milliseconds(5);

struct Reading {
  uint64_t ticks = 0;
  int64_t ns = 0;
};

// The tightest of several tries, so that a preemption cannot spoil the pair.
Reading ReadBoth() {
  Reading best;
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 32; ++attempt) {
    const uint64_t before = Clock::ReadTicks();
    const int64_t ns = Clock::ReadNs(CLOCK_MONOTONIC);
    const uint64_t width = Clock::ReadTicks() - before;
    if (width >= best_width) continue;
    best_width = width;
    best = {.ticks = before + (width / 2), .ns = ns};
  }
  return best;
}

bool CounterIsInvariant() {
#ifdef __x86_64__
  constexpr unsigned kPowerLeaf = 0x8000'0007;
  constexpr unsigned kInvariant = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 &&
         (features & kInvariant) != 0;
#else
  return false;
#endif
}

// Linux offers this source only while the counter is steady and agrees across cores, though in a
// virtual machine it may itself prefer the hypervisor's clock. gVisor lists no sources, and makes
// its own clocks from the counter.
bool CounterIsStable() {
  const auto offered =
      ReadSmallFile("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  return offered ? std::ranges::count(Split(*offered, ' '), "tsc") > 0 : CounterIsInvariant();
}

}  // namespace

Clock Clock::Calibrate() {
  Clock clock;
  if (!CounterIsStable()) return clock;
  const Reading first = ReadBoth();
  std::this_thread::sleep_for(kCalibration);
  const Reading last = ReadBoth();
  clock.origin_ticks_ = first.ticks;
  clock.origin_ns_ = first.ns;
  clock.ns_per_tick_ = static_cast<uint64_t>(
      (static_cast<__uint128_t>(last.ns - first.ns) << kFractionBits) / (last.ticks - first.ticks));
  return clock;
}

}  // namespace gpurec
