// What the SDK's zones cost, as ratios to what they cannot do without. Each figure is the median of
// interleaved rounds.

#include <gpurec/gpurec.hpp>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <iostream>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "paired.h"

namespace {

using bench::Paired;
using bench::Time;

constexpr int kZones = 20'000;  // Few enough that none is dropped, which would be cheaper.

void Zones() {
  for (int done = 0; done < kZones; ++done) {
    GPUREC_ZONE("zone");
    asm volatile("" ::: "memory");
  }
}

void CounterReads() {
  for (int done = 0; done < 2 * kZones; ++done) {
    asm volatile("" : : "r"(gpurec::Clock::ReadTicks()));
  }
}

double TimeZones() {
  const double ns = Time(Zones, kZones);
  gpurec_session_flush();
  return ns;
}

// The slower of two threads, which start together.
template <class Work>
double TimeOnTwoThreads(Work work) {
  std::barrier together(2);
  double other = 0;
  std::jthread thread([&] {
    {
      GPUREC_ZONE("first");
    }
    together.arrive_and_wait();
    other = Time(work, kZones);
  });
  together.arrive_and_wait();
  const double own = Time(work, kZones);
  thread.join();
  gpurec_session_flush();
  return std::max(own, other);
}

double ResidentMiB() {
  const std::string statm = gpurec::ReadSmallFile("/proc/self/statm").value_or("0 0");
  return std::stod(gpurec::Split(statm, ' ').at(1)) * static_cast<double>(getpagesize()) /
         gpurec::kMiB;
}

// Many live blocks at aligned addresses, as a GPU allocator has them.
double TimeAllocations(uintptr_t alignment) {
  gpurec_pool* pool = gpurec_pool_open("bench", GPUREC_LEVEL_BACKING);
  const auto address = [&](int index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(alignment * static_cast<uintptr_t>(index));
  };
  const double ns = Time(
      [&] {
        for (int index = 1; index <= kZones; ++index) gpurec_alloc(pool, address(index), 1);
        for (int index = 1; index <= kZones; ++index) gpurec_free(pool, address(index));
      },
      kZones);
  gpurec_session_flush();
  return ns;
}

void ManySessions(const gpurec_session_options& options) {
  for (int session = 1; session <= 1000; ++session) {
    gpurec_session_start(&options);
    Zones();
    gpurec_session_stop();
    if (session == 100 || session == 1000) {
      std::cout << "Resident after " << session << " sessions: " << ResidentMiB() << " MiB\n";
    }
  }
}

}  // namespace

int main() {
  Paired("Host zone with no recording", TimeZones, "two counter reads",
         [] { return Time(CounterReads, kZones); });

  uint64_t dropped = 0;
  const gpurec_sink sink{
      .size = sizeof(sink), .self = &dropped, .write = [](void* self, const gpurec_chunk* chunk) {
        *static_cast<uint64_t*>(self) += chunk->dropped;
        return 0;
      }};
  const gpurec_session_options options{.size = sizeof(options), .sink = &sink};
  if (gpurec_session_start(&options) != GPUREC_OK) return 1;
  Paired("Host zone", TimeZones, "two counter reads", [] { return Time(CounterReads, kZones); });
  Paired(
      "Host zone on two threads", [] { return TimeOnTwoThreads(Zones); },
      "two counter reads on two threads", [] { return TimeOnTwoThreads(CounterReads); });
  Paired(
      "Allocation and free, 2 MiB apart", [] { return TimeAllocations(2 * gpurec::kMiB); },
      "the same a byte apart", [] { return TimeAllocations(1); });
  gpurec_session_stop();
  ManySessions(options);
  std::cout << dropped << " zones were dropped\n";
}
