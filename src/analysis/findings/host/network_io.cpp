#include "analysis/findings/host/stalls.h"

namespace gpurec::analysis {
namespace {

Finding NetworkIo(const DeviceSummary& device) {
  return StallFinding("network_io", device, SumByLine(device.steady, Charge::kNetwork),
                      "the host waited on a socket",
                      "send and receive on another thread, or less often. If that line waits for "
                      "requests, the GPU has too few of them");
}

}  // namespace

Check CheckNetworkIo() {
  return {{"network_io"}, NetworkIo, {.drops = WhatIf::Of(Charge::kNetwork)}};
}

}  // namespace gpurec::analysis
