#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "read/model/sdk_rows.h"

namespace gpurec::analysis {

// What stands for an origin in a report: the innermost line of the user's own code, or else the
// innermost frame, or else the zone. Null if there is none.
const model::Path* PlaceOf(const model::Origin& origin);

inline bool IsLiveAt(const model::Allocation& row, Time time) {
  return row.allocated <= time && row.freed.value_or(Time::max()) > time;
}

// What one place holds in one pool.
struct Owner {
  const model::Pool* pool = nullptr;
  const model::Path* place = nullptr;
  uint64_t count = 0;
  uint64_t bytes = 0;
  std::map<const model::Module*, uint64_t> module_bytes;  // Of those that were allocated in one.

  void Add(const model::Allocation& row);

  // By name, or else with repeated layers as one. The most bytes first.
  std::vector<std::pair<const model::Name*, uint64_t>> Modules(
      const model::Name* model::Module::* name) const;
};

// The same for one line, however it was reached.
using OwnerKey =
    std::tuple<model::Id, const model::Name*, const model::Name*, const model::Name*, uint32_t>;
OwnerKey KeyOf(const model::Allocation& row);

class OwnerTally {
 public:
  void Add(const model::Allocation& row);
  void Add(const OwnerTally& other);

  template <class Predicate>
  void EraseIf(Predicate predicate) {
    std::erase_if(owners_, [&](const auto& entry) { return predicate(*entry.second.pool); });
  }

  // The largest first.
  std::vector<Owner> Sorted() const;

 private:
  std::map<OwnerKey, Owner> owners_;
};

}  // namespace gpurec::analysis
