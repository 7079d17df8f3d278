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
void ShareCost(std::vector<GpuOp*> doers) {
  const OperatorCost& cost = *doers.front()->origin.zones->cost;
  int best = 1;
  for (const GpuOp* row : doers) best = std::max(best, RankOf(*row, cost));
  std::erase_if(doers, [&](const GpuOp* row) { return RankOf(*row, cost) < best; });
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
  if (held_.size() == kMostRowsHeld) ReleaseOldest();
  Held& held = held_.emplace_back();
  ++fresh_;
  const Key key(origin.zone, op.graph != 0 ? op.launch : event::LaunchId::kNone);
  if (HasACost(origin, op) && std::ranges::count(paid_, key) == 0)
    calls_[held.key = key].push_back(&held.row);
  return held.row;
}

void OperatorCalls::ReleaseOldest() {
  const Held& oldest = held_.front();
  if (auto call = calls_.extract(oldest.key)) {
    ShareCost(std::move(call.mapped()));
    paid_.push_back(oldest.key);
    if (paid_.size() > kPaidKept) paid_.pop_front();
  }
  if (!oldest.is_gone) builder_.Add(oldest.row);
  held_.pop_front();
}

void OperatorCalls::Release(Time time) {
  for (; !held_.empty(); ReleaseOldest()) {
    const auto call = calls_.find(held_.front().key);
    if (call == calls_.end()) continue;
    const GpuOp& last = *call->second.back();
    if (std::max(last.end, last.launched) > time - kLongestLag) break;
  }
  const size_t fresh = std::min(std::exchange(fresh_, 0), held_.size());
  for (size_t index = held_.size() - fresh; index < held_.size(); ++index) {
    Held& held = held_[index];
    held.is_gone = held.row.has_collectives;
    if (held.is_gone) builder_.Add(held.row);
  }
}

// Those that came later began later, but for how far results come out of order.
std::optional<Time> OperatorCalls::EarliestStart() const {
  const auto first = std::ranges::find_if(held_, [](const Held& held) { return held.row.timed(); });
  return first != held_.end() ? std::optional(first->row.start - kLongestLag) : std::nullopt;
}

}  // namespace gpurec::model
