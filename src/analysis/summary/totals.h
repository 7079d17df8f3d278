#pragma once

#include <algorithm>
#include <vector>

#include "analysis/order.h"
#include "analysis/summary/breakdown.h"

// Sums that are kept by name, each in the place that SlotOf gives.
namespace gpurec::analysis {

template <class Row>
inline Row& RowOf(std::vector<Row>& by_name, const model::Name* name) {
  const size_t slot = SlotOf(name);
  if (slot >= by_name.size()) [[unlikely]] {
    by_name.resize(slot + 1);
  }
  return by_name[slot];
}

template <class Row>
inline Row& Count(std::vector<Row>& by_name, const model::Name* name, const Entry& entry) {
  Row& totals = RowOf(by_name, name);
  totals.name = name;
  totals.count += entry.count;
  Accumulate(totals.total, entry.total);
  totals.longest = std::max(totals.longest, entry.longest);
  return totals;
}

template <class Row>
std::vector<Totals> ByTime(const std::vector<Row>& by_name) {
  std::vector<Totals> rows;
  for (const Totals& totals : by_name) {
    if (totals.count > 0) rows.push_back(totals);
  }
  SortLargestFirst(rows, &Totals::total);
  return rows;
}

}  // namespace gpurec::analysis
