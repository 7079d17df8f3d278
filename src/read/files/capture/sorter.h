#pragma once

#include <compare>

#include "base/external_sort.h"
#include "read/files/capture/record.h"

namespace gpurec::imports {

// A record, with what it is sorted by before its `tie`.
struct Keyed {
  struct Key {
    int64_t major = 0;
    int64_t minor = 0;
  };

  struct Order {
    int64_t major = 0;
    int64_t minor = 0;
    uint32_t tie = 0;

    std::strong_ordering operator<=>(const Order&) const = default;
  };

  Order order() const { return {key.major, key.minor, record.tie}; }

  Key key;
  Record record;
};

using Sorter = ExternalSort<Keyed>;

}  // namespace gpurec::imports
