#include "read/replay/operator_calls.h"

#include <algorithm>
#include <cmath>

namespace gpurec::model {
namespace {

constexpr size_t kMostOpenCalls = 64;
constexpr size_t kMostRowsOfACall = 4096;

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

// They share by their times, unless there is just one for each product. Returns whether any did.
bool ShareCost(std::vector<GpuOp>& rows) {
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
  return !doers.empty();
}

}  // namespace

void OperatorCalls::ReleaseIf(auto is_over) {
  std::erase_if(open_, [&](Open& call) {
    if (!is_over(call)) return false;
    if (ShareCost(call.rows)) paid_.push_back(call.key);
    if (paid_.size() > kMostOpenCalls) paid_.pop_front();
    for (const GpuOp& row : call.rows) builder_.Add(row);
    return true;
  });
}

GpuOp& OperatorCalls::Hold(const Origin& origin, const event::Op& op) {
  const Key key(origin.zone, op.graph != 0 ? op.launch : event::LaunchId::kNone);
  const bool is_crowded = open_.size() == kMostOpenCalls;
  ReleaseIf([&](const Open& call) {
    if (call.rows.size() == kMostRowsOfACall) return true;
    return call.key != key &&
           (is_crowded || std::ranges::count(call.rows, op.stream, &GpuOp::stream) > 0);
  });
  // The node of a graph that has only the origin of its replay is no part of an operator there.
  if (origin.zones == nullptr || origin.zones->cost == nullptr || origin.zone == 0 ||
      (op.graph != 0 && !origin.captured) || std::ranges::count(paid_, key) > 0) {
    return builder_.Add<GpuOp>();
  }
  const auto found = std::ranges::find(open_, key, &Open::key);
  return (found != open_.end() ? *found : open_.emplace_back(key)).rows.emplace_back();
}

void OperatorCalls::Release(Time time) {
  ReleaseIf([&](const Open& call) {
    return std::max(call.rows.back().end, call.rows.back().launched) < time;
  });
}

std::optional<Time> OperatorCalls::EarliestStart() const {
  std::optional<Time> earliest;
  for (const Open& call : open_) {
    for (const GpuOp& row : call.rows) {
      if (row.timed()) earliest = std::min(earliest.value_or(row.start), row.start);
    }
  }
  return earliest;
}

}  // namespace gpurec::model
