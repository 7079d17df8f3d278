#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace bench {

// Nanoseconds for each of the `units` that `work` does.
template <class Work>
double Time(Work work, int units) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
             .count() /
         units;
}

// Takes the two measurements in turn, and prints their medians and the quartiles of their ratio.
template <class Ours, class Floor>
void Paired(const char* what, Ours ours, const char* against, Floor floor) {
  constexpr size_t kRounds = 201;
  std::vector<double> our_times(kRounds);
  std::vector<double> floor_times(kRounds);
  std::vector<double> ratios(kRounds);
  for (size_t round = 0; round < kRounds; ++round) {
    floor_times[round] = floor();
    our_times[round] = ours();
    ratios[round] = our_times[round] / floor_times[round];
  }
  for (std::vector<double>* values : {&our_times, &floor_times, &ratios}) {
    std::ranges::sort(*values);
  }
  std::printf("%s: %.1f ns, %.3f times %s (%.1f ns); quartiles %.3f to %.3f\n", what,
              our_times[kRounds / 2], ratios[kRounds / 2], against, floor_times[kRounds / 2],
              ratios[kRounds / 4], ratios[kRounds * 3 / 4]);
}

}  // namespace bench
