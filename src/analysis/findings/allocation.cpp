#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"

namespace gpurec::analysis {
namespace {

Finding Allocating(const DeviceSummary& device) {
  constexpr Advice kReuse{
      .general = "keep buffers from step to step, or take them from a pool",
      .pytorch = "do not call empty_cache() in the loop; if sizes vary, pad them to a few",
      .pytorch_on_cuda =
          "do not call empty_cache() in the loop; if sizes vary, try "
          "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
      .jax = "leave XLA_PYTHON_CLIENT_PREALLOCATE on, and do not use the platform allocator"};
  const Entry sum = device.steady.Sum(Charge::kAllocating);
  if (sum.count == 0) return {};
  const std::string call = NameOfCall(*sum.bucket);
  Finding finding = FindingFor(
      "allocation", sum,
      fmt::format("the GPU waited {} while the host allocated or freed memory, chiefly in {}",
                  Times(sum.count), call),
      HasAny(call, {"host", "pinned"})
          ? "pinning memory is slow: pin it once, before the loop, and reuse it"
          : kReuse.For(device));
  if (Stalled(device, sum.longest)) finding.least_share = 0;
  return finding;
}

}  // namespace

Check CheckAllocating() {
  return {{"allocation"}, Allocating, {.drops = WhatIf::Of(Charge::kAllocating)}};
}

}  // namespace gpurec::analysis
