#include "analysis/live/meter.h"

#include <algorithm>

#include "analysis/summary/totals.h"
#include "base/text.h"
#include "read/model/enum_names.h"
#include "trace/event/ailments.h"

namespace gpurec::analysis {
namespace {

constexpr size_t kLabelWidth = 100;
constexpr size_t kMostKernelNames = size_t{1} << 14;
constexpr size_t kMostMeetings = size_t{1} << 16;

// At each update. With one a second, time counts half as much after five minutes.
constexpr double kFading = 0.9977;

RankAndGpu RankAndGpuOf(const model::Device* device, std::optional<uint32_t> rank) {
  if (device == nullptr) return {rank};
  return {rank, device->ordinal, Printable(device->uuid)};
}

// Past the limit, all the others share a blank one.
template <class Row>
Row& Within(std::map<RankAndGpu, Row>& rows, const RankAndGpu& whose) {
  return rows[rows.size() < Vitals::kMostGpus || rows.contains(whose) ? whose : RankAndGpu()];
}

}  // namespace

void Meter::OnRows(model::Batch batch) {
  model::ForEachRow(batch, [this](const auto& row) { Add(row); });
}

Workload& Meter::WorkloadOf(const model::Device* device, std::optional<uint32_t> rank) {
  Workload*& known = workloads_[{device, rank}];
  if (known == nullptr) known = &Within(vitals_.workloads, RankAndGpuOf(device, rank));
  return *known;
}

Condition& Meter::ConditionOf(const model::Device& device) {
  return Within(vitals_.conditions, RankAndGpuOf(&device, std::nullopt));
}

// Under a budget, a replay that was not timed is one row for all of its nodes.
void Meter::Add(const model::GpuOp& op) {
  Workload& workload = WorkloadOf(op.device, op.process->rank);
  if (op.kind != model::OpKind::kKernel && op.kind != model::OpKind::kGraph) {
    ++workload.transfers;
    return;
  }
  uint64_t count = 1;
  if (op.cohort != event::CohortId::kNone && (op.graph != 0 || op.kind == model::OpKind::kGraph)) {
    Nodes& nodes = nodes_[{op.process->id, op.cohort}];
    if (op.kind == model::OpKind::kGraph) {
      count = nodes.most;
    } else {
      if (std::exchange(nodes.call, op.call) != op.call) nodes.of_call = 0;
      nodes.most = std::max(nodes.most, ++nodes.of_call);
    }
  }
  workload.kernels += count;
  if (op.timed())
    Count(kernels_, op.name, {.count = 1, .total = Scaled(op.end - op.start, op.weight)});
}

void Meter::Add(const LiveStep& live) {
  if (live.step.interrupted) return;
  StepTimes& steps = WorkloadOf(live.device, live.process.rank).steps;
  const auto micros = std::chrono::ceil<std::chrono::microseconds>(live.step.length()).count();
  ++steps.counts[static_cast<size_t>(std::ranges::lower_bound(StepTimes::kBounds, micros) -
                                     StepTimes::kBounds.begin())];
  Accumulate(steps.total, live.step.length());
}

void Meter::Add(const model::DeviceEvent& event) {
  Condition& condition = ConditionOf(*event.device);
  ++condition.events[event.kind];
  if (CulpritOf(event) >= event::Culprit::kUnknown) ++condition.errors;
}

void Meter::Add(const model::Collective& row) {
  if (!row.start || !row.end || std::exchange(last_collective_, row.op) == row.op ||
      row.seat.group == 0 || row.sequence == 0 || row.counted || MayEndEarly(row.call.function) ||
      meetings_.size() == kMostMeetings) {
    return;
  }
  const auto place = meetings_.try_emplace({row.seat.group, row.sequence}).first;
  Meeting& meeting = place->second;
  meeting.members.emplace_back(&WorkloadOf(row.device, row.process->rank), *row.end - *row.start);
  meeting.end = std::max(meeting.end, *row.end);
  if (meeting.members.size() < row.seat.size) return;
  Conclude(meeting);
  meetings_.erase(place);
}

// The shortest kernel is the transfer, and the rest of each other is waiting.
void Meter::Conclude(const Meeting& meeting) {
  const Duration transfer =
      std::ranges::min(meeting.members, {}, &std::pair<Workload*, Duration>::second).second;
  for (const auto& [workload, length] : meeting.members)
    Accumulate(workload->waiting, length - transfer);
}

// The other members are on other hosts.
void Meter::OnSettled(Time time) {
  std::erase_if(meetings_, [&](const auto& each) {
    if (each.second.end < time) Conclude(each.second);
    return each.second.end < time;
  });
}

// Adds what `source` has gained since it last did.
void Meter::Raise(Duration& total, const void* source, Duration so_far) {
  Duration& added = added_[{&total, source}];
  if (so_far > added) Accumulate(total, so_far - std::exchange(added, so_far));
}

void Meter::Update(const Summarizer& summarizer, const model::Catalog& catalog) {
  for (const DeviceSummary& row : summarizer.DevicesSoFar()) {
    Workload& workload = WorkloadOf(row.device, row.rank);
    Raise(workload.busy, row.device, row.whole.times.busy);
    Raise(workload.comm, row.device, row.whole.times.comm);
    Raise(workload.exposed_comm, row.device, row.whole.times.exposed_comm());
    std::map<Charge, Duration> times;
    for (const Entry& entry : row.whole.entries)
      Accumulate(times[entry.bucket->charge], entry.total);
    for (const auto& [charge, time] : times) {
      if (IsIdle(charge)) Raise(workload.idle[ToString(charge)], row.device, time);
    }
    Raise(workload.untimed, row.device, times[Charge::kUntimed]);
  }
  for (const auto& [process, cost] : summarizer.CostsSoFar()) {
    if (vitals_.costs.size() < Vitals::kMostGpus || vitals_.costs.contains(process->rank))
      Raise(vitals_.costs[process->rank], process, cost);
  }
  decltype(vitals_.lost) lost;
  for (const model::Loss& loss : catalog.losses) {
    const model::LossText text = model::Explain(loss.kind);
    Accumulate(lost[{text.what, text.reason}], loss.count);
  }
  for (const auto& [kind, count] : lost) vitals_.lost[kind] = std::max(vitals_.lost[kind], count);
  std::erase_if(nodes_, [&](const auto& each) {
    return catalog.processes[static_cast<size_t>(each.first.first) - 1].ending.has_value();
  });
  UpdateKernels();
  UpdatePools(catalog);
}

void Meter::UpdateKernels() {
  for (Totals& kernel : kernels_) {
    if (std::exchange(kernel.count, 0) == 0) continue;
    KernelTime*& known = RowOf(kernel_times_, kernel.name);
    if (known == nullptr) {
      const bool has_room = vitals_.all_kernels.size() < kMostKernelNames;
      known =
          &vitals_
               .all_kernels[has_room ? Printable(ShortName(kernel.name, kLabelWidth)) : "(others)"];
    }
    Accumulate(known->total, kernel.total);
    known->recent += static_cast<double>(std::exchange(kernel.total, {}).count());
  }
  std::vector<decltype(vitals_.all_kernels)::pointer> all;
  for (auto& each : vitals_.all_kernels) all.emplace_back(&each)->second.recent *= kFading;
  SortLargestFirst(all, [](const auto* each) { return each->second.recent; });
  all.resize(std::min(all.size(), Vitals::kMostKernels));
  vitals_.kernels.clear();
  for (const auto* each : all) vitals_.kernels.emplace_back(each->first, each->second.total);
}

void Meter::UpdatePools(const model::Catalog& catalog) {
  std::map<std::tuple<RankAndGpu, std::string, std::string_view>, uint64_t> bytes;
  for (const model::Pool& pool : catalog.pools) {
    if (pool.process == nullptr || pool.process->ending || pool.peak_bytes == 0) continue;
    const std::string name =
        pool.name != nullptr ? Printable(Ellipsize(pool.name->text, kLabelWidth)) : model::kNoName;
    Accumulate(
        bytes[{RankAndGpuOf(pool.device, pool.process->rank), name, model::ToString(pool.level)}],
        pool.live_bytes);
  }
  vitals_.pools.clear();
  for (const auto& [key, live] : bytes)
    vitals_.pools.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), live});
  SortLargestFirst(vitals_.pools, &PoolBytes::bytes);
  vitals_.pools.resize(std::min(vitals_.pools.size(), Vitals::kMostPools));
}

}  // namespace gpurec::analysis
