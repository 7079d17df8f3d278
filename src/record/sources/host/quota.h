#pragma once

#include <string>
#include <vector>

#include "base/units.h"

namespace gpurec::host {

// Knows whether this process's control group, or one above it, runs out of its share of the cores.
// Threads: one at a time. May throw std::bad_alloc.
class Quota {
 public:
  Quota();

  // The kernel counts a throttled period only as that ends, so this is of the last few.
  bool RanOutLately(Time now);

 private:
  uint64_t CountThrottled() const;

  std::vector<std::string> files_;
  uint64_t throttled_ = 0;
  Time next_reading_;
  Time lately_until_;
};

}  // namespace gpurec::host
