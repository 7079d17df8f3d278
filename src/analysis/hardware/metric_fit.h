#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/hardware/least_squares.h"
#include "analysis/hardware/metric_log.h"

namespace gpurec::analysis {

// What each kind of work on one device does to its metrics. A sample holds many kernels, but its
// ends cut the loop at ever other places, so a fit over many samples tells them apart.
// docs/hardware.md has the method.
// Ownership: borrows `log`, which must be finished.
class MetricFit {
 public:
  MetricFit(const MetricLog& log, const model::Device& device);

  // What a device does while the work of these entries runs. `time` is how much of that ran here.
  struct Answer {
    Measurements measurements;
    Duration time{};
  };
  Answer For(std::span<const Entry> entries) const;

  // The largest error, for its measure, at which a value is still worth giving.
  double Tolerance(size_t measure) const;

 private:
  // The unknowns of one kind, which stand for equal parts of each of its runs.
  struct Pieces {
    uint32_t first = 0;
    uint32_t count = 1;
    bool is_shared = true;  // With the other rare kinds of its family.
  };

  // What was found of one measure. The first unknown holds at all times, and the rest add to it.
  struct Solution {
    bool exists() const { return !unknowns.empty(); }

    double mean = 0;
    std::vector<double> unknowns;
    std::vector<double> noise;  // The variance of the samples that each unknown is in.
  };

  // A kernel moves the same bytes and does the same sums however long it takes, but keeps as many
  // warps for all of that time.
  enum Model : uint8_t { kByAmount, kByRate };
  static Model ModelOf(size_t measure) {
    return measure == kSm || measure == kWarps || measure == kClock ? kByRate : kByAmount;
  }

  // The variance of a sum of unknowns, for each unit of a sample's and of an unknown's.
  struct Variance {
    double of_noise = 0;
    double of_prior = 0;
  };

  // By measure, less its mean.
  using Observation = std::array<double, kMeasures + 1>;
  using Visit = std::function<void(std::span<const Weighted>, const Observation&)>;

  void ChooseUnknowns();
  void ForEachObservation(Model model, const Visit& visit) const;
  void AddTerms(const MetricLog::Run& run, const MetricLog::Sample& sample, Model model,
                std::vector<double>& weights) const;
  double Observed(const MetricLog::Sample& sample, size_t measure) const;
  void Fit(Model model);
  Variance VarianceOf(std::span<const Weighted> sum, Model model) const;
  Measured Estimate(std::span<const Weighted> sum, size_t measure, Variance spread) const;

  const MetricLog& log_;
  std::vector<MetricLog::Sample> samples_;
  std::array<double, kMeasures + 1> full_scale_;
  double usual_clock_ = 0;
  Duration all_work_{};
  std::vector<Pieces> pieces_;  // By kind.
  uint32_t unknowns_ = 0;
  std::vector<LeastSquares> equations_;            // By model.
  std::array<Solution, kMeasures + 1> solutions_;  // By measure.
};

}  // namespace gpurec::analysis
