#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding Synchronizing(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kSync);
  if (sum.count == 0) return {};
  return FindingFor(
      "sync", sum,
      fmt::format("the queue ran dry {} while the host was blocked in {}",
                  Counted(sum.count, "time"), Short(sum.bucket->name)),
      "wait less often: keep results on the GPU (.item(), .cpu() and print all wait), "
      "or launch the next work before waiting on an event");
}

}  // namespace gpurec::analysis
