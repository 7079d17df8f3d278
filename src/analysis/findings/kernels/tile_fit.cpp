#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

Finding BadFit(const DeviceSummary& device) {
  const Entry sum = SumByOrigin(device.steady, Charge::kBadFit);
  if (sum.count == 0) return {};
  const Bucket& worst = *sum.bucket;
  const bool has_shapes = worst.zones != nullptr && worst.zones->cost != nullptr;
  const std::string which = fmt::format("{} had sizes that fit the GPU badly, most of all in {}{}",
                                        Counted(sum.count, "kernel"), Short(worst.name),
                                        has_shapes ? " on " + Short(worst.zones->site.detail) : "");
  if (worst.name->traits.unaligned) {
    return FindingFor("tile_fit", sum,
                      which + ", which is for rows that cannot be read 16 bytes at a time",
                      "pad each size of the product, such as a vocabulary, to a multiple of 64");
  }
  Finding finding = FindingFor(
      "tile_fit", sum,
      fmt::format("{}, whose last wave of blocks leaves many of the {} multiprocessors idle", which,
                  device.device->multiprocessors),
      "change the batch or the tile, so that the blocks come to just under a multiple of that");
  finding.kind = Finding::Kind::kEstimate;
  return finding;
}

}  // namespace

Check CheckBadFit() { return {{"tile_fit"}, BadFit, {.trims = WhatIf::Of(Charge::kBadFit)}}; }

}  // namespace gpurec::analysis
