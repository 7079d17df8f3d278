#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding LaunchBound(const DeviceSummary& device) {
  constexpr uint64_t kFewestLateLaunches = 20;  // A few are not worth a graph.
  constexpr Advice kGraph{
      .general = "replay the launches as a graph, fuse small kernels, or give each more work",
      .pytorch =
          "replay the launches as a graph (torch.compile with mode=\"reduce-overhead\"), or raise "
          "the batch size",
      .pytorch_on_cuda =
          "replay the launches as a graph (torch.compile with mode=\"reduce-overhead\", or "
          "torch.cuda.graph), or raise the batch size",
      .jax = "put the whole step under one jax.jit, or raise the batch size",
      .opencl =
          "replay the launches as a command buffer, fuse small kernels, or give each more work",
      // Beneath HIP, the kernels of a graph look like any others.
      .rocm =
          "replay the launches as a HIP graph if they are not in one, fuse small kernels, or give "
          "each more work"};
  const auto is_eager = [](const Bucket& bucket) { return !bucket.in_graph; };
  const Entry sum = device.steady.Sum(Charge::kLaunching, is_eager);
  if (sum.count < kFewestLateLaunches) return {};
  if (device.of_zones) {
    return FindingFor(
        "launch_bound", sum,
        fmt::format("the host submits too slowly: the GPU waited for the next zone {} "
                    "times, for {} on average",
                    FormatCount(sum.count), Mean(sum)),
        "submit the next work before waiting for the last, or more of it at once");
  }
  const Entry kernels = device.steady.Sum(Charge::kKernel, is_eager);
  std::string text = fmt::format(
      "the host launches too slowly: the GPU waited for the next launch {} times, for {} on "
      "average",
      FormatCount(sum.count), Mean(sum));
  if (kernels.count > 0) text += ", and the average kernel runs for " + Mean(kernels);
  return FindingFor("launch_bound", sum, text, kGraph.For(device));
}

}  // namespace

Check CheckLaunchBound() { return {{"launch_bound"}, LaunchBound, {.as_graph = true}}; }

}  // namespace gpurec::analysis
