#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/rows.h"

namespace gpurec::analysis {

enum class WorkClass : uint8_t { kCompute, kComm, kCopy };

WorkClass ClassOfKernel(std::string_view name);

// How the time of one device was spent. Each figure is a union: overlapping work counts once.
struct BusyTimes {
  Duration span{};
  Duration busy{};
  Duration compute{};
  Duration comm{};
  Duration exposed_comm{};  // Communication with no compute running.
  Duration exposed_copy{};  // Copies with neither running.
  bool exact = true;        // If not, work came too far out of order and these are lower bounds.
};

// Works out BusyTimes from intervals that arrive in only rough order, in bounded memory.
class Occupancy {
 public:
  void Add(Time start, Time end, WorkClass work_class);

  // Lets go of intervals that start before `time`, except for the newest `keep` of all.
  void Settle(Time time, size_t keep);

  BusyTimes Finish();

 private:
  // Beyond this many, the older half is settled whether or not it may be.
  static constexpr size_t kMaxHeld = size_t{1} << 20;

  struct Interval {
    Time start;
    Time end;
    WorkClass work_class;
  };

  // The length of a union of intervals that come in order of their starts.
  struct Union {
    Time covered = Time::min();
    Duration length{};

    void Add(const Interval& interval);
  };

  void Fold(Time before, size_t keep);

  std::vector<Interval> held_;
  size_t next_fold_ = 0;
  Time first_start_ = Time::max();
  Time folded_until_ = Time::min();
  bool exact_ = true;
  Union compute_;
  Union comm_;
  Union compute_or_comm_;
  Union any_;
};

}  // namespace gpurec::analysis
