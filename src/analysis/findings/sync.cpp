#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"

namespace gpurec::analysis {
namespace {

Finding Synchronizing(const DeviceSummary& device) {
  constexpr Advice kWaitLess{
      .general =
          "wait less often: keep results on the GPU, or launch the next work before waiting "
          "for an event",
      .pytorch =
          "keep results on the GPU, and read them less often: .item(), .cpu(), .tolist(), "
          "synchronize(), and printing or testing a tensor all make the host wait",
      .pytorch_on_cuda =
          "keep results on the GPU, and read them less often: .item(), .cpu(), .tolist(), "
          "torch.cuda.synchronize(), and printing or testing a tensor all make the host wait",
      .jax =
          "keep results on the device, and read them less often: float(), np.asarray, print and "
          "block_until_ready all make the host wait",
      .opencl =
          "call clFinish and read results less often; order work with events, which the host "
          "need not wait for"};
  Entry sum = device.steady.Sum(Charge::kSync);
  if (sum.count == 0) return {};
  if (sum.longest == Duration::zero()) sum.longest = HostLog::kClockSlack;  // To have a place.
  return FindingFor("sync", sum,
                    fmt::format("the GPU ran out of work {}, because the host waited for it in {} "
                                "instead of launching more",
                                Times(sum.count), Short(sum.bucket->name)),
                    kWaitLess.For(device));
}

}  // namespace

Check CheckSynchronizing() {
  return {{"sync"}, Synchronizing, {.drops = WhatIf::Of(Charge::kSync)}};
}

}  // namespace gpurec::analysis
