#pragma once

#include <map>

#include "read/model/catalog.h"

namespace gpurec::analysis {

// The backing pools whose blocks a caching allocator hands out again and again. Such a block has
// the origin of the request that first needed it, which says nothing of who holds it now.
// Ownership: points into the Catalog that it was made from.
class CachedPools {
 public:
  CachedPools() = default;
  explicit CachedPools(const model::Catalog& catalog);

  bool Has(const model::Pool& pool) const { return inner_.contains(&pool); }

  // The allocator's own pool, which knows the holders. Null if that was not recorded.
  const model::Pool* InnerOf(const model::Pool& pool) const {
    return Has(pool) ? inner_.at(&pool) : nullptr;
  }

 private:
  std::map<const model::Pool*, const model::Pool*> inner_;
};

}  // namespace gpurec::analysis
