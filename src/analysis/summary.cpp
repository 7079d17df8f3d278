#include "analysis/summary.h"

#include <algorithm>

#include "analysis/health.h"

namespace gpurec::analysis {
namespace {

using model::GpuOp;
using model::OpKind;

// About what one ring holds, which is how far one process's chunks can lag another's.
constexpr size_t kSharedLaneSlack = size_t{1} << 17;

size_t SlotOf(const model::Name* name) { return name != nullptr ? name->index + 1 : 0; }

template <class Row>
Row& Count(std::vector<Row>& by_name, const model::Name* name, Duration duration) {
  const size_t slot = SlotOf(name);
  if (slot >= by_name.size()) [[unlikely]] {
    by_name.resize(slot + 1);
  }
  Row& totals = by_name[slot];
  totals.name = name;
  ++totals.count;
  Accumulate(totals.total, duration);
  totals.longest = std::max(totals.longest, duration);
  return totals;
}

template <class Row>
std::vector<Totals> ByTime(const std::vector<Row>& by_name) {
  std::vector<Totals> rows;
  for (const Totals& totals : by_name) {
    if (totals.count > 0) rows.push_back(totals);
  }
  std::ranges::sort(rows, {},
                    [](const Totals& row) { return std::pair(-row.total, SlotOf(row.name)); });
  return rows;
}

}  // namespace

void Summarizer::OnRows(model::Batch batch) {
  std::visit(
      [this](auto rows) {
        for (const auto& row : rows) Add(row);
      },
      batch);
}

void Summarizer::Add(const GpuOp& op) {
  Lane& lane = LaneOf(op);
  if (!op.timed()) {
    Untimed& row = untimed_[{op.state, op.kind, SlotOf(op.name)}];
    row = {.name = op.name, .kind = op.kind, .state = op.state, .count = row.count + 1};
  } else if (op.kind == OpKind::kKernel) {
    AddKernel(op, lane);
  } else if (op.kind == OpKind::kCopy || op.kind == OpKind::kFill) {
    Accumulate(Count(transfers_, op.name, op.end - op.start).bytes, op.bytes);
    lane.occupancy.Add(op.start, op.end,
                       op.kind == OpKind::kCopy ? WorkClass::kCopy : WorkClass::kCompute);
  }
}

void Summarizer::AddKernel(const GpuOp& op, Lane& lane) {
  KernelTotals& totals = Count(kernels_, op.name, op.end - op.start);
  if (totals.count == 1 && op.name != nullptr) totals.work_class = ClassOfKernel(op.name->text);
  ++lane.summary.kernels;
  Accumulate(lane.summary.kernel_time, op.end - op.start);
  lane.occupancy.Add(op.start, op.end, totals.work_class);
}

void Summarizer::Add(const model::Call& call) {
  if (call.end) Count(calls_, call.name, *call.end - call.start);
}

void Summarizer::Add(const model::Zone& zone) {
  has_sdk_rows_ = true;
  if (zone.start && zone.end) {
    Count(zone.on_gpu ? gpu_zones_ : host_zones_, zone.site.name, *zone.end - *zone.start);
  }
}

void Summarizer::OnSettled(Time time) {
  for (auto& [key, lane] : lanes_) lane.occupancy.Settle(time, lane.shared ? kSharedLaneSlack : 0);
}

Summarizer::Lane& Summarizer::LaneOf(const GpuOp& op) {
  if (last_lane_ != nullptr && last_lane_->process == op.process &&
      last_lane_->summary.device == op.device) [[likely]] {
    return *last_lane_;
  }
  Lane& lane = lanes_[{op.process->rank, op.device != nullptr ? op.device->id : 0}];
  lane.summary.device = op.device;
  lane.summary.rank = op.process->rank;
  lane.shared |= lane.process != nullptr && lane.process != op.process;
  lane.process = op.process;
  last_lane_ = &lane;
  return lane;
}

Summary Summarizer::Finish(const model::Catalog& catalog) {
  Summary summary{.complete = IsComplete(catalog),
                  .lost = CountLost(catalog),
                  .kernels = ByTime(kernels_),
                  .transfers = ByTime(transfers_),
                  .calls = ByTime(calls_),
                  .host_zones = ByTime(host_zones_),
                  .gpu_zones = ByTime(gpu_zones_),
                  .notes = GatherNotes(catalog)};
  for (auto& [key, lane] : lanes_) {
    lane.summary.times = lane.occupancy.Finish();
    summary.devices.push_back(lane.summary);
  }
  if (!std::ranges::all_of(summary.devices, &BusyTimes::exact, &DeviceSummary::times)) {
    summary.notes.emplace_back(
        "some work was reported too far out of order to be placed, so busy times are lower bounds; "
        "gpu_ops has its exact times");
  }
  for (const auto& [key, row] : untimed_) summary.untimed.push_back(row);

  std::map<event::LossKind, uint64_t> losses;
  for (const model::Loss& loss : catalog.losses) Accumulate(losses[loss.kind], loss.count);
  for (const auto& [kind, count] : losses) summary.losses.push_back({kind, count});
  if (lanes_.empty() && !has_sdk_rows_) summary.why_empty = WhyEmpty(catalog);
  return summary;
}

}  // namespace gpurec::analysis
