#include "read/replay/operator_calls.h"

#include <algorithm>
#include <cmath>

namespace gpurec::model {
namespace {

// Twice as long as a result waits for its chunk.
constexpr Duration kLongestLag = std::chrono::seconds(2);
constexpr size_t kMostRowsHeld = size_t{1} << 16;
constexpr size_t kPaidKept = 64;

// Those of a call's rows that rank highest do its work. The others of a product only prepare its
// operands or add up its parts. With 0, none does.
int RankOf(const GpuOp& row, const OperatorCost& cost) {
  if (cost.flops == 0) {
    if (row.kind == OpKind::kKernel) return 2;
    return row.source == Memory::kDevice && row.destination == Memory::kDevice ? 1 : 0;
  }
  if (row.kind != OpKind::kKernel) return 0;
  const Family family = row.name != nullptr ? row.name->traits.family : Family::kOther;
  if (Multiplies(family)) return 2;
  return family == Family::kOther ? 1 : 0;
}

// They share by their times, unless there is just one for each product.
void ShareCost(std::vector<GpuOp>& rows) {
  const OperatorCost& cost = *rows.front().origin.zones->cost;
  int best = 1;
  for (const GpuOp& row : rows) best = std::max(best, RankOf(row, cost));
  std::vector<GpuOp*> doers;
  for (GpuOp& row : rows) {
    if (RankOf(row, cost) == best) doers.push_back(&row);
  }
  const bool evenly = doers.size() == cost.parts ||
                      !std::ranges::all_of(doers, [](const GpuOp* row) { return row->timed(); });
  const auto weight = [&](const GpuOp& row) {
    return evenly ? 1 : static_cast<double>((row.end - row.start).count()) + 1;
  };
  double all = 0;
  for (const GpuOp* row : doers) all += weight(*row);
  double so_far = 0;
  uint32_t begin = 0;
  for (GpuOp* row : doers) {
    so_far += weight(*row);
    const auto end = static_cast<uint32_t>(std::lround(so_far / all * CostShare::kWhole));
    row->share = {.cost = &cost, .begin = std::exchange(begin, end), .end = end};
  }
}

}  // namespace

GpuOp& OperatorCalls::Hold(const Origin& origin, const event::Op& op) {
  while (rows_ >= kMostRowsHeld) ReleaseOldest();
  const Key key(origin.zone, op.graph != 0 ? op.launch : event::LaunchId::kNone);
  // The node of a graph that has only the origin of its replay is no part of an operator there.
  // A reading with an allowance is of a live run, and wants its rows at once.
  if (origin.zone == 0 || (op.graph != 0 && !origin.captured) || builder_.allowance() != nullptr ||
      std::ranges::count(paid_, key) > 0) {
    return builder_.Add<GpuOp>();
  }
  std::vector<GpuOp>& rows = calls_[key];
  if (rows.empty()) order_.push_back(key);
  ++rows_;
  return rows.emplace_back();
}

void OperatorCalls::ReleaseOldest() {
  std::vector<GpuOp> rows = std::move(calls_.extract(order_.front()).mapped());
  paid_.push_back(order_.front());
  if (paid_.size() > kPaidKept) paid_.pop_front();
  order_.pop_front();
  rows_ -= rows.size();
  ShareCost(rows);
  for (const GpuOp& row : rows) builder_.Add(row);
}

void OperatorCalls::Release(Time time) {
  while (!order_.empty()) {
    const GpuOp& last = calls_.at(order_.front()).back();
    if (std::max(last.end, last.launched) > time - kLongestLag) return;
    ReleaseOldest();
  }
}

// Those that came later began later, but for how far results come out of order.
std::optional<Time> OperatorCalls::EarliestStart() const {
  for (const Key& key : order_) {
    const GpuOp& first = calls_.at(key).front();
    if (first.timed()) return first.start - kLongestLag;
  }
  return std::nullopt;
}

}  // namespace gpurec::model
