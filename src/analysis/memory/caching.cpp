#include "analysis/memory/caching.h"

#include <algorithm>
#include <array>

namespace gpurec::analysis {
namespace {

bool IsInACachingFramework(const model::Path& frame) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"-packages/torch/", "-packages/jax/", "-packages/tensorflow/", "-packages/cupy/"});
  const model::Name* file = frame.site.file;
  return file != nullptr && std::ranges::any_of(kFolders, [&](std::string_view folder) {
           return file->text.find(folder) != std::string::npos;
         });
}

}  // namespace

CachedPools::CachedPools(const model::Catalog& catalog) {
  // Of one process on one device.
  struct Largest {
    const model::Pool* backing = nullptr;
    const model::Pool* inner = nullptr;
  };
  std::map<std::pair<const model::Process*, const model::Device*>, Largest> places;
  for (const model::Pool& pool : catalog.pools) {
    if (pool.memory != model::Memory::kDevice) continue;
    Largest& place = places[{pool.process, pool.device}];
    const model::Pool*& largest = pool.level == event::Level::kPool ? place.inner : place.backing;
    if (largest == nullptr || pool.peak_bytes > largest->peak_bytes) largest = &pool;
  }
  const bool framework = std::ranges::any_of(catalog.paths.all(), IsInACachingFramework);
  for (const auto& [key, place] : places) {
    const auto [backing, inner] = place;
    if (backing == nullptr || (inner == nullptr && !framework)) continue;
    // There the driver does the caching, and sees every request.
    if (backing->name != nullptr && backing->name->text == "CUDA async") continue;
    inner_[backing] = inner != nullptr && inner->peak_bytes > 0 ? inner : nullptr;
  }
}

}  // namespace gpurec::analysis
