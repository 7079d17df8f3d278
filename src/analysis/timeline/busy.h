#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/units.h"

namespace gpurec::analysis {

enum class WorkClass : uint8_t { kCompute, kComm, kCopy };

// `comm_patterns` are in lower case, and add to the names that are known to be communication.
WorkClass ClassOfKernel(std::string_view name, std::span<const std::string> comm_patterns = {});
std::string_view ToString(WorkClass work_class);

// How long a device was at work. Each figure is a union: overlapping work counts once.
struct BusyTimes {
  Duration busy{};
  Duration compute{};
  Duration comm{};
  Duration compute_or_comm{};

  // Communication with no compute running.
  Duration exposed_comm() const { return std::max(compute_or_comm - compute, Duration()); }

  // Copies with neither running.
  Duration exposed_copy() const { return std::max(busy - compute_or_comm, Duration()); }

  BusyTimes& operator+=(const BusyTimes& other);
};

// Works out BusyTimes from intervals that come in the order of their starts.
class BusyUnion {
 public:
  // Adds to `times` what no earlier interval has covered.
  void Add(Time start, Time end, WorkClass work_class, BusyTimes& times) {
    Cover(any_, start, end, times.busy);
    if (work_class == WorkClass::kCopy) return;
    Cover(compute_or_comm_, start, end, times.compute_or_comm);
    if (work_class == WorkClass::kComm) {
      Cover(comm_, start, end, times.comm);
    } else {
      Cover(compute_, start, end, times.compute);
    }
  }

  // The latest end so far, or Time::min().
  Time covered() const { return any_; }

 private:
  static void Cover(Time& covered, Time start, Time end, Duration& length) {
    if (end <= covered) return;
    length += end - std::max(start, covered);
    covered = end;
  }

  Time compute_ = Time::min();
  Time comm_ = Time::min();
  Time compute_or_comm_ = Time::min();
  Time any_ = Time::min();
};

}  // namespace gpurec::analysis
