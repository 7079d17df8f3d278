#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "analysis/hardware/measures.h"
#include "analysis/timeline/buckets.h"
#include "read/model/metric_rows.h"

namespace gpurec::analysis {

// Keeps the samples of one device's metrics, and the work that ran in them. Memory is bounded: of a
// long run it keeps every second stretch of time, then every fourth, and so on.
class MetricLog {
 public:
  struct Sample {
    Time start;
    Time end;
    std::array<float, kMeasures + 1> values{};  // By Measure. The clock is in Hz.
    uint8_t known = 0;                          // A bit for each.
    bool is_coarse = false;                     // From NVML.

    bool Has(size_t measure) const { return (known >> measure & 1U) != 0; }
  };

  // Operations that are taken to do the same: they have one name, line and size, and last alike.
  struct Kind {
    Duration mean() const { return total / static_cast<int64_t>(count); }

    model::Family family{};
    uint64_t count = 0;
    Duration total{};
  };

  struct Run {
    Time start;
    Time end;
    uint32_t kind = 0;
  };

  // What one bucket has of one kind.
  struct Portion {
    uint64_t count = 0;
    Duration total{};
  };
  using Portions = std::map<std::pair<uint32_t /*bucket*/, uint32_t /*kind*/>, Portion>;

  void Add(const model::DeviceMetric& row);
  void Add(const model::GpuOp& op, const Bucket& bucket, float size);

  // Work may have run then that is not known.
  void Spoil(Time start, Time end);

  // After the last of those. Puts all in order.
  void Finish();

  MeanMeasures MeansBetween(Time start, Time end) const;

  // Those in which all the work is known.
  std::vector<Sample> CleanSamples() const;

  const std::vector<Run>& runs() const { return runs_; }
  const std::vector<Kind>& kinds() const { return kinds_; }
  const Portions& portions() const { return portions_; }

 private:
  using KindKey = std::tuple<const model::Name*, const model::Path*, const model::Name*, float>;

  uint32_t KindOf(const KindKey& key, Duration length);
  bool Keeps(const Sample& sample) const;
  bool Keeps(const Run& run) const;
  void ThinIfFull();

  int64_t stride_ = 1;
  std::vector<Sample> samples_;
  std::vector<Run> runs_;
  std::vector<Kind> kinds_{1};  // The first stands for all that are past the limit.
  std::map<KindKey, std::vector<uint32_t>> kinds_by_key_;
  Portions portions_;
  std::vector<std::pair<Time, Time>> spoilt_;
};

}  // namespace gpurec::analysis
