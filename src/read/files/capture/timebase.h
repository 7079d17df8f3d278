#pragma once

#include <map>
#include <optional>

#include "base/units.h"
#include "read/files/capture/record.h"

namespace gpurec::imports {

// Where a file's events start, roughly: enough to tell the usual times from wild ones.
class Spread {
 public:
  void Add(Stamp start);

 private:
  friend class Timebase;

  struct Bucket {
    uint64_t count = 0;
    Stamp earliest = kNever;
    Stamp latest = INT64_MIN;
  };

  std::map<int64_t, Bucket> buckets_;
  Bucket zeros_;
};

// Maps a file's times to a trace's, which lie between 0 and 2^60 ns. They stay as they are unless
// they count from 1970 or are negative; then all move by one round number.
class Timebase {
 public:
  Timebase(const Spread& spread, std::optional<int64_t> unix_ns_at_zero);

  // False for a time that is missing, far from the others, or a zero that stands for "unknown".
  bool Holds(Stamp stamp) const { return stamp >= earliest_ && stamp < earliest_ + (kRange / 2); }

  // Whether `record` starts at zero, long before all the rest, and does not lead up to that.
  bool IsFalseZero(const Record& record) const;

  // Only for what it holds.
  Time operator()(Stamp stamp) const { return TimeFromNs(stamp - zero_); }

  // The first start in the file that it holds.
  Stamp earliest() const { return earliest_; }

  // The wall time at a stamp that it holds, if the file tells.
  std::optional<uint64_t> UnixNs(Stamp stamp) const;

 private:
  static constexpr int64_t kRange = int64_t{1} << 59;

  Stamp zero_ = 0;
  Stamp earliest_ = 0;
  Stamp late_start_ = 0;  // The first start but for zeros, if they lie far from the rest.
  std::optional<int64_t> unix_ns_at_zero_;
};

}  // namespace gpurec::imports
