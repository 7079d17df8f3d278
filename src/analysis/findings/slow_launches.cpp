#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding SlowLaunches(const DeviceSummary& device) {
  constexpr Advice kLoadEarly{
      .general =
          "a kernel's first launch loads or compiles it: warm up with every kernel and shape. If "
          "the same kernel is slow again, check for other threads in the driver",
      .cuda =
          "a kernel's first launch loads or compiles it: warm up with every kernel and shape, or "
          "set CUDA_MODULE_LOADING=EAGER. If the same kernel is slow again, check for "
          "CUDA_LAUNCH_BLOCKING and for other threads in the driver",
      .rocm =
          "a kernel's first launch loads its code: warm up with every kernel and shape, or set "
          "HIP_ENABLE_DEFERRED_LOADING=0. If the same kernel is slow again, check for "
          "HIP_LAUNCH_BLOCKING, AMD_SERIALIZE_KERNEL and other threads in the runtime"};
  const Entry sum = device.steady.Sum(Charge::kInLaunch);
  if (sum.count == 0) return {};
  Finding finding = FindingFor(
      "slow_launches", sum,
      fmt::format("the GPU waited {}, for up to {}, while the host was inside a slow {}",
                  Times(sum.count), FormatDuration(sum.longest), Short(sum.bucket->name)),
      sum.bucket->in_graph
          ? "a profiler that times each node makes a graph slow to launch, so check this without "
            "one; then launch the next replay before waiting for this one"
          : kLoadEarly.For(device));
  if (Stalled(device, sum.longest)) finding.least_share = 0;
  return finding;
}

}  // namespace

Check CheckSlowLaunches() {
  return {{"slow_launches"}, SlowLaunches, {.drops = WhatIf::Of(Charge::kInLaunch)}};
}

}  // namespace gpurec::analysis
