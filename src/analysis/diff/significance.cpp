#include "analysis/diff/significance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gpurec::analysis {
namespace {

constexpr size_t kLargestExact = 40;

// The share of all choices of `count` of the ranks whose sum is at least `sum`.
double ExactTail(const std::vector<size_t>& ranks, size_t count, size_t sum) {
  const size_t all = std::reduce(ranks.begin(), ranks.end());
  std::vector ways(count + 1, std::vector<double>(all + 1));  // By how many, and by their sum.
  ways[0][0] = 1;
  for (const size_t rank : ranks) {
    for (size_t taken = count; taken > 0; --taken) {
      for (size_t total = rank; total <= all; ++total) {
        ways[taken][total] += ways[taken - 1][total - rank];
      }
    }
  }
  const std::vector<double>& by_sum = ways[count];
  return std::reduce(by_sum.begin() + static_cast<ptrdiff_t>(sum), by_sum.end()) /
         std::reduce(by_sum.begin(), by_sum.end());
}

double NormalTail(const std::vector<size_t>& ranks, size_t count, size_t sum) {
  const auto size = static_cast<double>(ranks.size());
  const auto chosen = static_cast<double>(count);
  double squares = 0;
  for (const size_t rank : ranks) squares += std::pow(static_cast<double>(rank) - (size + 1), 2);
  const double variance = squares * chosen * (size - chosen) / (size * (size - 1));
  if (variance == 0) return 1;
  const double excess = static_cast<double>(sum) - (chosen * (size + 1)) - 1;
  return std::erfc(excess / std::sqrt(2 * variance)) / 2;
}

}  // namespace

bool CanBeSignificant(size_t one, size_t other) {
  // The least p is one in the number of ways to interleave the two.
  const size_t fewer = std::min({one, other, kLargestExact});
  double ways = 1;
  for (size_t index = 1; index <= fewer; ++index) {
    ways = ways * static_cast<double>(std::max(one, other) + index) / static_cast<double>(index);
  }
  return ways * kSignificance > 1;
}

double RankTest(std::span<const Duration> lower, std::span<const Duration> higher) {
  std::vector<Duration> all(lower.begin(), lower.end());
  all.insert(all.end(), higher.begin(), higher.end());
  std::ranges::sort(all);
  // Twice the mean rank of the equal values, which is a whole number.
  const auto rank_of = [&](Duration value) {
    const auto equal = std::ranges::equal_range(all, value);
    return static_cast<size_t>((equal.begin() - all.begin()) + (equal.end() - all.begin()) + 1);
  };
  std::vector<size_t> ranks(all.size());
  std::ranges::transform(all, ranks.begin(), rank_of);
  size_t sum = 0;
  for (const Duration value : higher) sum += rank_of(value);
  return (all.size() <= kLargestExact ? ExactTail : NormalTail)(ranks, higher.size(), sum);
}

}  // namespace gpurec::analysis
