#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

// HIP fills memory, and does some chores, with kernels whose grids no program can change.
bool IsTheProgramsOwn(const Bucket& kernel) {
  return kernel.name == nullptr || !kernel.name->text.starts_with("__amd_rocclr_");
}

Finding SmallGrids(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kSmallGrid, IsTheProgramsOwn);
  if (sum.count == 0) return {};
  Finding finding = FindingFor(
      "small_grid", sum,
      fmt::format("{} ran alone, with too few {} to fill half of the {} {}; the costliest is {}",
                  Counted(sum.count, "kernel"), kBlocks.For(device), device.device->multiprocessors,
                  kMultiprocessors.For(device), Short(sum.bucket->name)),
      fmt::format(
          "split the work into more {}, batch it, or run it beside other work on another {}",
          kBlocks.For(device), kStream.For(device)));
  finding.kind = Finding::Kind::kHint;
  return finding;
}

}  // namespace

Check CheckSmallGrids() { return {{"small_grid"}, SmallGrids, {}}; }

}  // namespace gpurec::analysis
