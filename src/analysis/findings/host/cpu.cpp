#include "analysis/findings/host/stalls.h"

namespace gpurec::analysis {
namespace {

Finding Cpu(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kStarved);
  const Entry throttled = device.steady.Sum(Charge::kStarved, [](const Bucket& bucket) {
    return bucket.sampled == event::HostState::kThrottled;
  });
  Finding finding = 2 * throttled.total >= sum.total
                        ? StallFinding("cpu_throttled", device, sum,
                                       "the process had used up its control group's CPU quota",
                                       "raise the container's CPU limit, or run fewer threads than "
                                       "it allows: set OMP_NUM_THREADS, and the loader's workers")
                        : StallFinding("cpu_starved", device, sum,
                                       "the launching thread was ready to run and had no core",
                                       "leave a core free for each launching thread: run fewer "
                                       "workers and threads (OMP_NUM_THREADS), or widen the set of "
                                       "cores that taskset or the scheduler gave it");
  finding.origin.clear();  // Where the thread happened to be is not the cause.
  return finding;
}

}  // namespace

Check CheckCpu() {
  return {{"cpu_starved", "cpu_throttled"}, Cpu, {.drops = WhatIf::Of(Charge::kStarved)}};
}

}  // namespace gpurec::analysis
