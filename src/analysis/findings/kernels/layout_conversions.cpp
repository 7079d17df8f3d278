#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

constexpr Advice kChannelsLast{
    .general = "keep images and filters in NHWC order, which the convolutions read",
    .pytorch = "move the model and its inputs .to(memory_format=torch.channels_last)",
    .pytorch_on_rocm =
        "move the model and its inputs .to(memory_format=torch.channels_last), and set "
        "PYTORCH_MIOPEN_SUGGEST_NHWC=1",
    .cuda = "keep images and filters in NHWC order, which the tensor cores read"};

Finding Layouts(const DeviceSummary& device) {
  const Entry sum = SumByOrigin(device.steady, Charge::kLayout);
  if (sum.count == 0) return {};
  return FindingFor(
      "layout_conversions", sum,
      fmt::format(
          "{} only reordered the channels of tensors for a convolution; the costliest is {}",
          Counted(sum.count, "kernel"), Short(sum.bucket->name)),
      kChannelsLast.For(device));
}

}  // namespace

Check CheckLayouts() {
  return {{"layout_conversions"}, Layouts, {.trims = WhatIf::Of(Charge::kLayout)}};
}

}  // namespace gpurec::analysis
