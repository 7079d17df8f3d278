#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding Synchronizing(const DeviceSummary& device) {
  constexpr Advice kWaitLess{
      .general =
          "wait less often: keep results on the GPU, or launch the next work before waiting "
          "for an event",
      .pytorch =
          "keep results on the GPU, and read them now and then: .item(), .cpu(), .tolist(), "
          "print and an if on a tensor all wait",
      .jax =
          "keep results on the device, and read them now and then: float(), np.asarray, print "
          "and block_until_ready all wait",
      .opencl =
          "call clFinish and read results less often; order work with events, which the host "
          "need not wait for"};
  Entry sum = device.steady.Sum(Charge::kSync);
  if (sum.count == 0) return {};
  if (sum.longest == Duration::zero()) sum.longest = HostLog::kClockSlack;  // To have a place.
  return FindingFor("sync", sum,
                    fmt::format("the queue ran dry {} while the host was blocked in {}, and then "
                                "had to be filled again",
                                Counted(sum.count, "time"), Short(sum.bucket->name)),
                    kWaitLess.For(device));
}

}  // namespace

Check CheckSynchronizing() {
  return {{"sync"}, Synchronizing, {.drops = WhatIf::Of(Charge::kSync)}};
}

}  // namespace gpurec::analysis
