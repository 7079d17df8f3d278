#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

// The trace does not say which of them the program could do without.
Finding DeviceCopies(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kExposedCopy, [](const Bucket& bucket) {
    return bucket.direction == Direction::kNone;
  });
  if (sum.count == 0) return {};
  // HIP copies with kernels, also to and from the host, and a kernel does not say between what.
  const bool by_kernels = !sum.bucket->is_copy;
  Finding finding = FindingFor(
      "device_copies", sum,
      fmt::format("{} {} took {}, with no other work running; the costliest is {}",
                  Counted(sum.count, "copy", "copies"),
                  by_kernels ? "that the runtime made with kernels" : "in GPU memory",
                  FormatDuration(sum.total), Short(sum.bucket->name)),
      fmt::format("work in place, or swap buffers where they are now copied; run a copy {} on a {} "
                  "of its own",
                  by_kernels ? "that involves the host or another GPU" : "between GPUs",
                  kStream.For(device)));
  finding.kind = Finding::Kind::kHint;
  return finding;
}

}  // namespace

Check CheckDeviceCopies() { return {{"device_copies"}, DeviceCopies, {}}; }

}  // namespace gpurec::analysis
