#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding LaunchBound(const DeviceSummary& device) {
  constexpr uint64_t kFewestLateLaunches = 20;  // A few are not worth a graph.
  const Entry sum = device.steady.Sum(Charge::kLaunching);
  if (sum.count < kFewestLateLaunches) return {};
  const Entry kernels = device.steady.Sum(Charge::kKernel);
  std::string text = fmt::format("the GPU waited for the next launch {} times, {} in the mean",
                                 FormatCount(sum.count), Mean(sum));
  if (kernels.count > 0) text += ", and the mean kernel takes " + Mean(kernels);
  return FindingFor("launch_bound", sum, text,
                    "replay the launches as a graph (torch.compile with mode=\"reduce-overhead\"), "
                    "fuse small kernels, or raise the batch size");
}

}  // namespace gpurec::analysis
