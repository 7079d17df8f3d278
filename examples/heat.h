#pragma once

#include <algorithm>
#include <cstdio>
#include <vector>

// Heat spreading along a rod: the part that the CUDA and OpenCL examples share. It has a flaw for
// the summary to show. It copies the rod back after every step, and needs only the last.
namespace heat {

constexpr int kCells = 1 << 22;
constexpr int kSteps = 200;

inline std::vector<float> ColdRodWithHotSpot() {
  std::vector<float> rod(kCells);
  rod[kCells / 2] = 1000;
  return rod;
}

inline void PrintHottest(const std::vector<float>& rod) {
  std::printf("hottest cell after %d steps: %.2f\n", kSteps,
              static_cast<double>(std::ranges::max(rod)));
}

}  // namespace heat
