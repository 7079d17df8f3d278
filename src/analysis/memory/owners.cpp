#include "analysis/memory/owners.h"

#include <algorithm>

namespace gpurec::analysis {

const model::Path* PlaceOf(const model::Origin& origin) {
  if (origin.stack == nullptr) return origin.zones;
  return origin.stack->own != nullptr ? origin.stack->own : origin.stack;
}

OwnerKey KeyOf(const model::Allocation& row) {
  const model::Path* place = PlaceOf(row.origin);
  const model::Site site = place != nullptr ? place->site : model::Site();
  return {row.pool->id, site.name, site.function, site.file, site.line};
}

void Owner::Add(const model::Allocation& row) {
  ++count;
  Accumulate(bytes, row.bytes);
  if (row.origin.module != nullptr) Accumulate(module_bytes[row.origin.module], row.bytes);
}

std::vector<std::pair<const model::Name*, uint64_t>> Owner::Modules(
    const model::Name* model::Module::* name) const {
  std::map<const model::Name*, uint64_t> sums;
  for (const auto& [module, held] : module_bytes) Accumulate(sums[module->*name], held);
  std::vector<std::pair<const model::Name*, uint64_t>> sorted(sums.begin(), sums.end());
  std::ranges::sort(sorted, {},
                    [](const auto& sum) { return std::pair(~sum.second, sum.first->index); });
  return sorted;
}

void OwnerTally::Add(const model::Allocation& row) {
  owners_.try_emplace(KeyOf(row), row.pool, PlaceOf(row.origin)).first->second.Add(row);
}

void OwnerTally::Add(const OwnerTally& other) {
  for (const auto& [key, more] : other.owners_) {
    Owner& owner = owners_.try_emplace(key, more.pool, more.place).first->second;
    owner.count += more.count;
    Accumulate(owner.bytes, more.bytes);
    for (const auto& [module, bytes] : more.module_bytes)
      Accumulate(owner.module_bytes[module], bytes);
  }
}

std::vector<Owner> OwnerTally::Sorted() const {
  std::vector<Owner> sorted;
  sorted.reserve(owners_.size());
  for (const auto& [key, owner] : owners_) sorted.push_back(owner);
  std::ranges::sort(sorted, {}, [](const Owner& owner) {
    return std::tuple(~owner.bytes, owner.pool->id, owner.place != nullptr ? owner.place->id : 0);
  });
  return sorted;
}

}  // namespace gpurec::analysis
