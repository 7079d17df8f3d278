#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/hardware/metric_fit.h"
#include "analysis/hardware/utilization.h"
#include "analysis/timeline/work.h"
#include "read/model/hardware/limits.h"

namespace gpurec::analysis {

// How near the hardware's limits some work runs. What is not known of nearly all of it is missing.
struct Reach {
  std::optional<double> flops;        // Of products, as PyTorch counts them.
  std::optional<double> flops_per_s;  // All that is really done, over the whole time of the work.
  std::optional<double> share_of_peak;
  std::optional<double> operand_bytes_per_s;

  // Theoretical. These two are means by time, and the limit is the one that held longest.
  std::optional<double> occupancy;
  std::optional<double> waves;
  model::Occupancy::Limit occupancy_limit{};

  Measurements measurements;
};

// Learns from the rows that pass how each bucket's work uses its GPU.
class Hardware {
 public:
  // For work that is timed and occupies its GPU. Returns what a kernel wastes.
  Waste Add(const model::GpuOp& op, const Work& work);

  void Add(const model::DeviceMetric& row) { logs_[row.device].Add(row); }
  void AddUntimed(const model::GpuOp& op);
  void Add(const model::Gap& gap);

  // After the last row, and before the rest. Without `all_work`, no metrics are charged to any.
  void Finish(bool all_work);

  Reach ReachOf(std::span<const Entry> entries) const;

  // Of the time between `start` and `end`, in which the device did `spent` in so many steps.
  Utilization UseOf(const model::Device* device, const TimeSpent& spent, uint64_t steps, Time start,
                    Time end) const;

  // Whether the trace has metrics or FLOPs.
  bool has_rates() const { return !logs_.empty() || !arithmetic_.empty(); }

  // The peak in FLOP/s for each way of multiplying that was seen, by its name.
  const std::map<std::string_view, double>& peaks() const { return peaks_; }

 private:
  // Sums over work. Times are in seconds.
  struct Usage {
    void Add(const Usage& other, double factor);

    double count = 0;
    double time = 0;
    double shaped = 0;     // The part of it whose occupancy is known.
    double occupancy = 0;  // These two times the time.
    double waves = 0;
    std::array<double, model::Occupancy::kLimits> limited{};
  };

  struct Arithmetic {
    void Add(const Arithmetic& other, double factor);

    double counted = 0;  // The time of the work that has a cost.
    double flops = 0;
    double done = 0;
    double at_peak = 0;       // How long `flops` would take at the peak,
    double done_at_peak = 0;  // and the part of them that is done.
    double peakless = 0;      // The FLOPs whose peak is not known.
    double sized = 0;         // The time of the work whose bytes are known.
    double bytes = 0;
  };

  struct Sums {
    Usage usage;
    Arithmetic arithmetic;
    double multiplying = 0;  // The time of the kernels that do so by their names,
    double uncounted = 0;    // and the part of that which has no cost.
  };

  // Kernels mostly keep the shape of their blocks.
  struct Tally {
    Usage usage;
    std::array<uint32_t, 3> shape{};
    const model::Device* device = nullptr;
    std::optional<model::Occupancy> occupancy;
  };

  void AddCost(const model::GpuOp& op, Arithmetic& sums);
  Sums Sum(std::span<const Entry> entries) const;
  Measurements MetricsOf(std::span<const Entry> entries) const;

  std::vector<Tally> tallies_;  // These two by bucket.
  std::vector<Arithmetic> arithmetic_;
  std::map<std::string_view, double> peaks_;
  std::map<const model::Device*, MetricLog> logs_;
  std::vector<model::Gap> gaps_;
  std::vector<MetricFit> fits_;
};

}  // namespace gpurec::analysis
