#pragma once

#include <optional>
#include <vector>

#include "read/model/sample_rows.h"

// What the samples of one device say of its power, and of its clock being held down.
namespace gpurec::analysis {

// By power or by heat, over some time.
struct Throttling {
  event::Throttle reasons{};
  Duration sampled{};
  Duration throttled{};
  double mhz_seconds = 0;   // While throttled.
  uint32_t peak_mhz = 0;    // Of the whole run.
  uint32_t lowest_mhz = 0;  // While throttled, and when that was.
  Time lowest_start;
  Time lowest_end;

  void Add(const Throttling& later);

  bool MetPowerLimit() const;
  double MeanMhz() const;

  // The share of the clock's cycles that were lost, against the fastest clock seen.
  double LostShare() const;
};

// The mean power over some time, and the most that is allowed, in watts.
struct PowerDraw {
  double mean = 0;
  double limit = 0;

  // How many times as long the kernels would take if they filled `busier` times that share of the
  // time. It is 1 as long as the limit allows that.
  double Slowdown(double busier) const;
};

// Keeps the samples in bounded memory: the longer the run, the more of them are summed together.
class PowerLog {
 public:
  // Samples must come in order. Each speaks for the time since the one before.
  void Add(const model::DeviceSample& sample);

  Throttling ThrottlingBetween(Time start, Time end) const;

  // Nothing if the time is too short to tell, or if the limit is not known.
  std::optional<PowerDraw> DrawBetween(Time start, Time end) const;

 private:
  struct Stretch {
    Time end;
    Throttling throttling;
    Duration metered{};  // The time in which both the power and its limit are known.
    double joules = 0;
    uint32_t limit_mw = 0;

    void Add(const Stretch& later);
  };

  Stretch Sum(Time start, Time end) const;

  std::vector<Stretch> stretches_;  // Of `stride_` samples each, but for the last.
  uint64_t stride_ = 1;
  uint64_t samples_ = 0;
  uint32_t peak_mhz_ = 0;
};

}  // namespace gpurec::analysis
