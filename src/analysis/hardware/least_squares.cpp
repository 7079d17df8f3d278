#include "analysis/hardware/least_squares.h"

#include <algorithm>
#include <numeric>

namespace gpurec::analysis {

LeastSquares::LeastSquares(size_t unknowns, double ridge)
    : size_(unknowns), ridge_(ridge), matrix_(unknowns * unknowns) {
  for (size_t index = 0; index < size_; ++index) Row(index)[index] = ridge;
}

void LeastSquares::Add(std::span<const Weighted> terms) {
  for (size_t count = 0; const Weighted& term : terms) {
    const std::span<double> row = Row(term.unknown);
    for (const Weighted& other : terms.first(++count))
      row[other.unknown] += term.weight * other.weight;
  }
}

// Sweeps each pivot in turn, which leaves the negative of the inverse. The ridge keeps them all
// above 0.
void LeastSquares::Invert() {
  std::vector<double> column(size_);
  const auto at = [&](size_t a, size_t b) -> double& {
    return Row(std::max(a, b))[std::min(a, b)];
  };
  for (size_t pivot = 0; pivot < size_; ++pivot) {
    for (size_t index = 0; index < size_; ++index) column[index] = at(index, pivot);
    const double inverse = 1 / column[pivot];
    for (size_t index = 0; index < size_; ++index) {
      const double factor = column[index] * inverse;
      if (factor == 0) continue;
      const std::span<double> row = Row(index);
      for (size_t other = 0; other <= index; ++other) row[other] -= factor * column[other];
    }
    for (size_t index = 0; index < size_; ++index) at(index, pivot) = column[index] * inverse;
    at(pivot, pivot) = -inverse;
  }
  for (size_t index = 0; index < size_; ++index) {
    for (size_t other = 0; other <= index; ++other)
      Row(other)[index] = Row(index)[other] = -Row(index)[other];
  }
}

void LeastSquares::AddRowTo(std::vector<double>& sum, size_t index, double factor) const {
  for (size_t other = 0; other < size_; ++other)
    sum[other] += factor * matrix_[(index * size_) + other];
}

std::vector<double> LeastSquares::Solve(std::span<const double> moments) const {
  std::vector<double> unknowns(size_);
  for (size_t index = 0; index < size_; ++index) AddRowTo(unknowns, index, moments[index]);
  return unknowns;
}

LeastSquares::Spread LeastSquares::SpreadOf(std::span<const Weighted> sum) const {
  std::vector<double> image(size_);
  for (const Weighted& term : sum) AddRowTo(image, term.unknown, term.weight);
  double whole = 0;
  for (const Weighted& term : sum) whole += term.weight * image[term.unknown];
  const double held_back =
      ridge_ * std::inner_product(image.begin(), image.end(), image.begin(), 0.0);
  for (double& part : image) part *= ridge_;
  return {.of_noise = std::max(whole - held_back, 0.0), .unresolved = std::move(image)};
}

}  // namespace gpurec::analysis
