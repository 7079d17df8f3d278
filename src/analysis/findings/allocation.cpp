#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::analysis {

Finding Allocating(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kAllocating);
  if (sum.count == 0) return {};
  Finding finding = FindingFor(
      "allocation", sum,
      fmt::format("the GPU waited {} for memory calls, most of all {}", Counted(sum.count, "time"),
                  Short(sum.bucket->name)),
      ContainsInAnyCase(Short(sum.bucket->name), "host")
          ? "pinning memory is slow: pin it once, before the loop, and use it again"
          : "keep buffers from step to step, or take them from a pool; under PyTorch, avoid "
            "empty_cache() and try expandable_segments:True");
  if (Stalled(device, sum)) finding.least_share = 0;
  return finding;
}

}  // namespace gpurec::analysis
