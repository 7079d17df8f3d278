#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gpurec::analysis {

// A weight for one unknown.
struct Weighted {
  uint32_t unknown = 0;
  double weight = 0;
};

// The normal equations of a linear fit, with a ridge that draws each unknown towards 0. They serve
// any number of quantities that were observed with the same weights.
class LeastSquares {
 public:
  // How the fit answers for one sum of unknowns.
  struct Spread {
    double of_noise = 0;  // Its variance for each unit of an observation's.

    // For each unknown: how much of its true value the answer lacks, since the observations cannot
    // tell it.
    std::vector<double> unresolved;
  };

  LeastSquares(size_t unknowns, double ridge);

  // The terms of one observation, with each unknown once and in their order.
  void Add(std::span<const Weighted> terms);

  // After the last of those, and before the rest.
  void Invert();

  // `moments` has, for each unknown, the sum of its weights times what was observed.
  std::vector<double> Solve(std::span<const double> moments) const;

  Spread SpreadOf(std::span<const Weighted> sum) const;

 private:
  std::span<double> Row(size_t index) { return std::span(matrix_).subspan(index * size_, size_); }
  void AddRowTo(std::vector<double>& sum, size_t index, double factor) const;

  size_t size_;
  double ridge_;
  std::vector<double> matrix_;  // Only its lower half, until it is inverted.
};

}  // namespace gpurec::analysis
