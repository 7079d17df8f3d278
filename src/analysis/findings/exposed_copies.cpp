#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding ExposedCopies(const DeviceSummary& device) {
  constexpr Advice kOverlap{
      .general =
          "keep the data on the GPU, or copy the next piece on a stream of its own while "
          "kernels work on this one",
      .pytorch =
          "keep the data on the GPU, or copy the next batch on a stream of its own while this one "
          "is worked on",
      .pytorch_on_cuda =
          "keep the data on the GPU, or copy the next batch on a torch.cuda.Stream of its "
          "own while this one is worked on",
      .jax = "keep arrays on the device, and start each jax.device_put a step ahead",
      .opencl =
          "keep the data on the device, or copy the next piece on a second queue while "
          "kernels work on this one"};
  const Entry sum = device.steady.Sum(Charge::kExposedCopy, [](const Bucket& bucket) {
    return bucket.direction != Direction::kNone;
  });
  if (sum.count == 0) return {};
  return FindingFor("exposed_copies", sum,
                    fmt::format("{} between the host and the GPU took {}, with no other work "
                                "running; the costliest is {}",
                                Counted(sum.count, "copy", "copies"), FormatDuration(sum.total),
                                Short(sum.bucket->name)),
                    kOverlap.For(device));
}

}  // namespace

Check CheckExposedCopies() {
  return {{"exposed_copies"}, ExposedCopies, {.overlaps_copies = true}};
}

}  // namespace gpurec::analysis
