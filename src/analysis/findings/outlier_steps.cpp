#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding OutlierSteps(const DeviceSummary& device) {
  const Steps& steps = device.steps;
  const std::vector<Duration> lengths = steps.SteadyLengths();
  // A step with no timed work ends with the host, so it cannot be held against one that has some.
  if (lengths.size() < kFewestSteps || (device.untimed > Duration::zero() && !device.busy_error))
    return {};
  // Well beyond the median, and beyond the usual spread too.
  const Duration upper = lengths[(lengths.size() - 1) * 3 / 4];
  const Duration fence =
      std::max(Scaled(steps.median, 1.5), upper + Scaled(upper - lengths[lengths.size() / 4], 3));
  if (steps.slowest.length() <= fence) return {};
  // The slowest is known exactly. The others may be a sample.
  double count = 1;
  Duration cost = steps.slowest.length() - steps.median;
  const double scale =
      static_cast<double>(steps.steady_count) / static_cast<double>(lengths.size());
  for (const Step& step : steps.list) {
    if (!step.steady || step.length() <= fence || step.number == steps.slowest.number) continue;
    count += scale;
    Accumulate(cost, Scaled(step.length() - steps.median, scale));
  }
  const std::vector<Excess>& excess = steps.slowest_excess;
  return {.id = "outlier_steps",
          .cost = cost,
          .text = fmt::format("{} of {} took far longer than the median of {}; step {} took {}{}{}",
                              FormatCount(static_cast<uint64_t>(count)),
                              Counted(steps.steady_count, "step"), FormatDuration(steps.median),
                              steps.slowest.number, FormatDuration(steps.slowest.length()),
                              excess.empty() ? "" : ": ", Describe(excess)),
          .origin = excess.empty() ? "" : DescribeOrigin(*excess[0].bucket),
          .remedy =
              "the usual causes are logging, checkpoints, garbage collection and compiling for a "
              "new shape; move them off the launching thread, or out of the loop",
          .start = steps.slowest.start,
          .end = steps.slowest.end};
}

}  // namespace gpurec::analysis
