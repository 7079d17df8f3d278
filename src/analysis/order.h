#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

namespace gpurec::analysis {

// Rows with equal keys keep their order.
template <class Row, class Key>
void SortLargestFirst(std::vector<Row>& rows, Key key) {
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t index) { return std::pair(std::invoke(key, rows[index]), ~index); });
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const size_t index : order) sorted.push_back(std::move(rows[index]));
  rows = std::move(sorted);
}

// Of an even number, the lower of the two in the middle if `lower`. Zero for none.
template <class T>
T Median(std::vector<T> values, bool lower = false) {
  if (values.empty()) return {};
  const auto middle = values.begin() + ((std::ssize(values) - int{lower}) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace gpurec::analysis
