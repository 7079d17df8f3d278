#include "analysis/ranks/collectives.h"

#include <algorithm>

#include "analysis/order.h"
#include "base/hash.h"

namespace gpurec::analysis {
namespace {

using model::CommFunction;

// A kernel with more is no pipeline's, and its messages are not followed one by one.
constexpr size_t kMostLanes = 16;

// That of all the rows that `counts`, as one.
Part PartOf(std::span<const model::Collective> rows, auto counts) {
  std::optional<Part> part;
  bool is_sized = true;
  for (const model::Collective& row : rows) {
    if (!counts(row)) continue;
    if (!part) {
      part = {row.start.value_or(Time()), row.end.value_or(Time()), row.kernel, row.sequence, 0,
              row.call.function};
    }
    if (part->function != row.call.function) part->function = CommFunction::kUnknown;
    part->sequence = std::min(part->sequence, row.sequence);
    is_sized &= row.call.bytes.has_value();
    Accumulate(part->bytes, row.call.bytes.value_or(0));
  }
  if (part && (!is_sized || part->function == CommFunction::kUnknown)) part->bytes = 0;
  return part.value_or(Part());
}

bool Sends(const model::Collective& row) { return row.call.function == CommFunction::kSend; }
bool Receives(const model::Collective& row) { return row.call.function == CommFunction::kRecv; }

// PyTorch and NCCL make one of a message to each member and from each, with the rank itself.
bool IsAllToAll(std::span<const model::Collective> rows) {
  const auto sends = std::ranges::count_if(rows, Sends);
  const auto receives = std::ranges::count_if(rows, Receives);
  const model::Seat& seat = rows.front().seat;
  if (sends < 2 || receives < 2) return false;
  if (seat.member == event::Maybe::kUnknown)
    return sends == receives && (seat.size == 0 || std::cmp_equal(sends, seat.size));
  return std::ranges::any_of(rows, [&](const auto& row) { return row.call.peer == seat.member; });
}

}  // namespace

// Scattered, so that the sample does not lock onto the program's own period.
bool Series::IsKept(uint64_t sequence, uint64_t stride) {
  return (((sequence * kGoldenRatio) >> 24) & (stride - 1)) == 0;
}

Duration Series::MedianLength() const {
  std::vector<Duration> lengths(parts.size());
  std::ranges::transform(parts, lengths.begin(), &Part::length);
  return Median(std::move(lengths));
}

size_t Communication::Thin(size_t most) {
  constexpr uint64_t kWidestStride = uint64_t{1} << 40;
  for (;;) {
    size_t all = 0;
    size_t largest = 0;
    for (const Series& each : series) {
      all += each.parts.size();
      if (each.stride < kWidestStride) largest = std::max(largest, each.parts.size());
    }
    if (all <= most || largest == 0) return all;
    for (Series& each : series) {
      if (each.parts.size() <= largest / 2 || each.stride == kWidestStride) continue;
      each.stride *= 2;
      std::erase_if(each.parts,
                    [&](const Part& part) { return !Series::IsKept(part.sequence, each.stride); });
      each.parts.shrink_to_fit();
    }
  }
}

void CollectiveLog::Add(const Work& work) {
  const model::Name* kernel = work.bucket->name;
  AddPart({.kernel = SlotOf(kernel), .counted = true},
          {.start = work.start, .end = work.end, .kernel = kernel});
}

void CollectiveLog::Add(const model::Collective& row) {
  if (!row.start || row.kernel == nullptr) {
    AddUntimed(row);
    return;
  }
  if (!kernel_.empty() && (kernel_.back().op != row.op || kernel_.size() == kMaxKept))
    CloseKernel();
  kernel_.push_back(row);
}

void CollectiveLog::CloseKernel() {
  if (kernel_.empty()) return;
  const model::Collective& first = kernel_.front();
  const auto is_collective = [](const auto& row) { return !event::IsMessage(row.call.function); };
  if (first.seat.group == 0) {
    AddPart({.kernel = SlotOf(first.kernel), .counted = true},
            PartOf(kernel_, [](const auto& /*any*/) { return true; }));
  } else if (std::ranges::any_of(kernel_, is_collective)) {
    AddPart({.seat = first.seat, .counted = first.counted}, PartOf(kernel_, is_collective));
  } else if (IsAllToAll(kernel_)) {
    Part part = PartOf(kernel_, Sends);
    part.function = CommFunction::kAllToAll;
    AddPart({.seat = first.seat, .lane = {part.function, {}}, .counted = true}, part);
  } else {
    CloseMessages(kernel_);
  }
  kernel_.clear();
}

void CollectiveLog::CloseMessages(std::span<const model::Collective> rows) {
  const model::Collective& first = rows.front();
  std::vector<event::Lane> lanes;
  for (const model::Collective& row : rows) {
    if (lanes.size() <= kMostLanes && std::ranges::count(lanes, row.call.lane()) == 0)
      lanes.push_back(row.call.lane());
  }
  if (lanes.size() > kMostLanes) {
    AddPart({.seat = first.seat, .lane = {CommFunction::kSend, {}}, .counted = true},
            PartOf(rows, [](const auto& /*any*/) { return true; }));
    return;
  }
  const bool one_way = std::ranges::all_of(rows, Sends) || std::ranges::all_of(rows, Receives);
  for (const event::Lane& lane : lanes) {
    Part part = PartOf(rows, [&](const auto& row) { return row.call.lane() == lane; });
    part.sharers = static_cast<uint8_t>(lanes.size());
    part.has_other_peers =
        std::ranges::any_of(lanes, [&](const auto& other) { return other.second != lane.second; });
    AddPart({.seat = first.seat, .lane = lane, .counted = first.counted}, part, one_way);
  }
}

// A file's own count would begin again with each of a profiler's cycles.
void CollectiveLog::AddPart(const Series::Key& key, Part part, bool one_way) {
  if (log_.series.size() == kMaxSeries && !series_indexes_.contains(key)) {
    ++log_.left_out;
    return;
  }
  const auto [found, is_new] = series_indexes_.try_emplace(key, log_.series.size());
  Series& series = is_new ? log_.series.emplace_back(Series{key}) : log_.series[found->second];
  ++series.count;
  series.one_way += one_way ? 1 : 0;
  if (key.counted) part.sequence = series.count;
  if (!Series::IsKept(part.sequence, series.stride)) return;
  series.parts.push_back(part);
  if (++kept_ >= kMaxKept) kept_ = log_.Thin(kMaxKept - (kMaxKept / 4));
}

void CollectiveLog::AddUntimed(const model::Collective& row) {
  const bool ran = !row.unlaunched && row.state != model::OpState::kUnfinished;
  if (!ran || !row.call.bytes || Receives(row) || log_.untimed.size() == kMaxSeries) return;
  const auto [found, is_new] = traffic_indexes_.try_emplace(
      {row.seat, row.call.function, SizeClassOf(*row.call.bytes)}, log_.untimed.size());
  Traffic& traffic = is_new ? log_.untimed.emplace_back(Traffic{row.seat, row.call.function})
                            : log_.untimed[found->second];
  ++traffic.count;
  Accumulate(traffic.bytes, *row.call.bytes);
}

Communication CollectiveLog::Finish() {
  CloseKernel();
  for (Series& series : log_.series) std::ranges::stable_sort(series.parts, {}, &Part::sequence);
  return std::move(log_);
}

}  // namespace gpurec::analysis
