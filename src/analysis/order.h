#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/flat_map.h"

namespace gpurec::analysis {

// The last part of a key for SortLargestFirst, which puts ties in the order of their names.
struct ByName {
  auto operator<=>(const ByName& other) const { return other.name <=> name; }

  std::string_view name;
};

// Rows that have a `name`, one for each, in the order in which they were first asked for.
template <class Row>
class NamedRows {
 public:
  // A new one is `blank` with that name. Rows never move.
  Row& At(std::string_view name, const Row& blank = {}) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
    Row& row = rows_.emplace_back(blank);
    row.name = name;
    by_name_.emplace(row.name, &row);
    return row;
  }

  std::vector<Row> Take() && {
    return {std::move_iterator(rows_.begin()), std::move_iterator(rows_.end())};
  }

 private:
  std::deque<Row> rows_;
  FlatMap<std::string_view, Row*> by_name_;
};

// Rows with equal keys keep their order.
template <class Row, class Key>
void SortLargestFirst(std::vector<Row>& rows, Key key) {
  using SortKey = std::remove_cvref_t<std::invoke_result_t<Key, Row&>>;
  std::vector<std::pair<SortKey, size_t>> order;
  order.reserve(rows.size());
  for (Row& row : rows) order.emplace_back(std::invoke(key, row), ~order.size());
  std::ranges::sort(order, std::greater());
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const auto& [value, place] : order) sorted.push_back(std::move(rows[~place]));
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
