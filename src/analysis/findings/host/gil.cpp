#include "analysis/findings/host/stalls.h"

namespace gpurec::analysis {
namespace {

Finding Gil(const DeviceSummary& device) {
  const Entry sum = SumByLine(device.steady, Charge::kGil);
  return StallFinding("gil", device, sum,
                      sum.bucket != nullptr && sum.bucket->stack != nullptr
                          ? "another thread held the GIL; the origin is where that thread was"
                          : "another thread held the GIL",
                      "move that thread's work to a process of its own, or into code that releases "
                      "the GIL. A launching thread gives the GIL up at each call, and waits up to "
                      "5 ms to get it back; sys.setswitchinterval(0.0002) shortens that");
}

}  // namespace

Check CheckGil() { return {{"gil"}, Gil, {.drops = WhatIf::Of(Charge::kGil)}}; }

}  // namespace gpurec::analysis
