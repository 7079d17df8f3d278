#include "read/replay/sdk_replay.h"

#include <algorithm>

#include "base/text.h"

namespace gpurec::model {
namespace {

// So that a process which has used up an allowance does not leave the others with none.
constexpr size_t kAllocationsAlwaysKept = 1024;

template <class Serial>
bool WasShed(Serial id, Serial last_shed) {
  return id != Serial() && id <= last_shed;
}

}  // namespace

void SdkReplay::SelectThread(uint32_t thread) {
  thread_ = thread;
  open_.zones.Select(thread);
  origins_.SelectThread(thread);
}

void SdkReplay::operator()(const event::Pool& pool) {
  if (pools_.contains(pool.id)) return;
  if (!context_.IsWithin(static_cast<size_t>(pool.id), event::Pool::kMaxCount)) return;
  context_.Insist(pool.name);
  pools_[pool.id] = &context_.builder().AddPool({.name = context_.FindName(pool.name),
                                                 .process = &context_.process(),
                                                 .device = context_.FindDevice(pool.device).row,
                                                 .level = pool.level,
                                                 .memory = pool.memory});
}

void SdkReplay::operator()(const event::ZoneBegin& begin) {
  if (!follow_begins_) return;
  if (open_.zones.current().size() == format::OpenZones::kMaxDepth) [[unlikely]] {
    context_.overruns().Count(Limit::kZoneDepth);
  }
  origins_.NoteTime(begin.time);
  open_.zones.Begin(begin);
}

void SdkReplay::operator()(const event::ZoneEnd& end) {
  if (open_.zones.current().empty()) return;
  origins_.NoteTime(end.time);
  AddHostZone(thread_, open_.zones.current(), end.time);
  open_.zones.End();
}

void SdkReplay::operator()(const event::RangeBegin& begin) {
  if (!follow_begins_) return;
  for (const auto& shed : open_.ranges.Add(begin.id, begin)) {
    last_shed_range_ = std::max(last_shed_range_, shed.id);
    AddRange(shed, std::nullopt);
  }
}

void SdkReplay::operator()(const event::RangeEnd& end) {
  if (const auto begin = open_.ranges.Take(end.id)) {
    AddRange(*begin, end.time);
  } else if (WasShed(end.id, last_shed_range_)) {
    context_.overruns().Count(Limit::kRanges);
  }
}

void SdkReplay::operator()(const event::ZoneRequest& request) {
  if (follow_begins_ && open_.IsOpen(request.zone) && !open_.requests.Add(request))
    context_.overruns().Count(Limit::kRequests);
}

void SdkReplay::operator()(const event::Mark& mark) {
  origins_.NoteTime(mark.time);
  context_.builder().Add(Mark{.site = context_.FindSite(mark.site),
                              .process = &context_.process(),
                              .time = context_.Shifted(mark.time),
                              .thread = thread_,
                              .kind = mark.kind});
}

void SdkReplay::operator()(const event::CounterValue& counter) {
  origins_.NoteTime(counter.time);
  context_.builder().Add(CounterValue{.name = context_.FindSite(counter.site).name,
                                      .process = &context_.process(),
                                      .time = context_.Shifted(counter.time),
                                      .value = counter.value});
}

void SdkReplay::operator()(const event::GpuZoneBegin& begin) {
  if (!follow_begins_) return;
  origins_.Begin(begin, open_.zones.current());
  for (const auto& shed : open_.gpu_zones.Add(begin.id, {begin, thread_})) {
    last_shed_gpu_zone_ = std::max(last_shed_gpu_zone_, shed.begin.id);
    AddGpuZone(shed, {.state = without_end_});
  }
}

void SdkReplay::operator()(const event::GpuZoneEnd& end) {
  if (const auto open = open_.gpu_zones.Take(end.id)) {
    AddGpuZone(*open, end);
  } else if (WasShed(end.id, last_shed_gpu_zone_)) {
    context_.overruns().Count(Limit::kRanges);
  }
}

void SdkReplay::operator()(const event::Alloc& alloc) {
  if (!follow_begins_) return;
  Pool& pool = FindPool(alloc.pool);
  const Time time = context_.Shifted(alloc.time);
  const Allocation row{.id = IdOf(alloc.id),
                       .pool = &pool,
                       .address = alloc.address,
                       .bytes = alloc.bytes,
                       .allocated = time,
                       .live_after_alloc = pool.Take(alloc.bytes, time),
                       .origin = context_.Resolve(alloc.origin)};
  if (!allocations_.insert_or_assign(alloc.id, row).second) return;
  const size_t live = allocations_.size();
  if (Allowance* allowance = context_.builder().allowance()) {
    if (++allowance->held_allocations > allowance->live_allocations &&
        live > kAllocationsAlwaysKept) {
      ShedAllocations(live / 2);
    }
  } else if (live > kMaxLiveAllocations) {
    ShedAllocations(kMaxLiveAllocations * 3 / 4);
  }
}

// Makes rows of the oldest, with no free. They are the least likely to get one.
void SdkReplay::ShedAllocations(size_t keep) {
  Allowance* allowance = context_.builder().allowance();
  format::ShedOldest(allocations_, keep, [&](event::AllocationId id, const Allocation& row) {
    last_shed_allocation_ = std::max(last_shed_allocation_, id);
    context_.builder().Add(row);
    if (allowance != nullptr) --allowance->held_allocations;
  });
}

void SdkReplay::operator()(const event::Free& free) {
  const auto live = allocations_.extract(free.id);
  Allowance* allowance = context_.builder().allowance();
  if (!live) {
    if (!WasShed(free.id, last_shed_allocation_)) return;
    std::optional<Time>& first = context_.process().unmatched_free;
    first = std::min(first.value_or(Time::max()), context_.Shifted(free.time));
    // An allowance is no fault of the trace, and other readers will have these frees.
    if (allowance == nullptr) context_.overruns().Count(Limit::kAllocations);
    return;
  }
  if (allowance != nullptr) --allowance->held_allocations;
  Allocation& row = live.mapped();
  Pool& pool = context_.builder().catalog().pools[static_cast<size_t>(row.pool->id) - 1];
  row.freed = context_.Shifted(free.time);
  row.live_after_free = pool.Return(row.bytes);
  context_.builder().Add(row);
}

void SdkReplay::operator()(const event::AllocFailure& failure) {
  context_.builder().Add(AllocFailure{.pool = &FindPool(failure.pool),
                                      .time = context_.Shifted(failure.time),
                                      .bytes = failure.bytes,
                                      .origin = context_.Resolve(failure.origin)});
}

template <class Event>
RuntimeEvent SdkReplay::Common(const Event& event) {
  return {.id = context_.builder().NextEventId(),
          .process = &context_.process(),
          .session = event.session,
          .number = event.number,
          .time = context_.Shifted(event.time),
          .bytes = event.bytes};
}

void SdkReplay::operator()(const event::QueueEvent& event) {
  context_.builder().Add(
      QueueEvent{Common(event), event.stream, event.waits, event.signals, event.op});
}

void SdkReplay::operator()(const event::MemoryEvent& event) {
  context_.builder().Add(
      MemoryEvent{Common(event), FindPool(event.pool).name, IdOf(event.allocation), event.op});
}

void SdkReplay::AbandonZones() {
  open_.zones.ForEach([this](uint32_t thread, std::span<const event::ZoneBegin> stack) {
    for (size_t depth = 1; depth <= stack.size(); ++depth) {
      AddHostZone(thread, stack.first(depth), std::nullopt);
    }
  });
  open_.zones.Clear();
}

void SdkReplay::LeaveUnread() {
  without_end_ = OpState::kUnknown;
  Finish();
}

void SdkReplay::Finish() {
  AbandonZones();
  open_.ranges.ForEach([this](const event::RangeBegin& begin) { AddRange(begin, std::nullopt); });
  open_.ranges.Clear();
  open_.gpu_zones.ForEach(
      [this](const format::OpenGpuZone& open) { AddGpuZone(open, {.state = without_end_}); });
  open_.gpu_zones.Clear();
  ShedAllocations(0);
}

// For the last zone of `stack`.
void SdkReplay::AddHostZone(uint32_t thread, std::span<const event::ZoneBegin> stack,
                            std::optional<Time> end) {
  const event::ZoneBegin& begin = stack.back();
  Zone& row = context_.builder().Add(
      Zone{.id = IdOf(begin.id),
           .parent = stack.size() > 1 ? IdOf(stack[stack.size() - 2].id) : 0,
           .site = context_.FindSite(begin.site),
           .process = &context_.process(),
           .start = context_.Shifted(begin.time),
           .end = end ? std::optional(context_.Shifted(std::max(*end, begin.time))) : std::nullopt,
           .thread = thread,
           .state = end ? OpState::kDone : without_end_});
  if (end && *end - begin.time >= Zone::kShortestPlaced) origins_.Place(stack, row);
  if (!open_.requests.empty()) [[unlikely]] {
    AddRequests(begin.id, row);
  }
}

void SdkReplay::AddRequests(event::ZoneId id, const Zone& zone) {
  Request row{zone.id, zone.site.name, zone.process, zone.start.value_or(Time()), zone.end};
  for (const std::string& raw : open_.requests.Take(id)) {
    std::string text = ValidUtf8(raw);
    if (text.size() > row.text.size()) text = Ellipsize(text, row.text.size() / 4);
    row.size = static_cast<uint8_t>(text.copy(row.text.data(), row.text.size()));
    context_.builder().Add(row);
  }
}

void SdkReplay::AddRange(const event::RangeBegin& begin, std::optional<Time> end) {
  const event::ZoneBegin alone{.time = begin.time, .id = begin.id, .site = begin.site};
  AddHostZone(begin.thread, {&alone, 1}, end);
}

void SdkReplay::AddGpuZone(const format::OpenGpuZone& open, const event::GpuZoneEnd& end) {
  Zone row{.id = IdOf(open.begin.id),
           .parent = IdOf(open.begin.parent),
           .site = context_.FindSite(open.begin.site),
           .process = &context_.process(),
           .device = context_.FindDevice(open.begin.device).row,
           .stream_name = context_.FindName(open.begin.stream_name),
           .thread = open.thread,
           .stream = open.begin.stream,
           .state = end.state,
           .on_gpu = true};
  if (end.state == OpState::kDone) {
    row.start = context_.Shifted(end.start);
    row.end = context_.Shifted(std::max(end.start, end.end));
  }
  origins_.End(open.begin, end, row);
  context_.builder().Add(row);
}

// What is in a pool that was never defined goes into one with no name.
Pool& SdkReplay::FindPool(event::PoolId id) {
  if (const auto found = pools_.find(id); found != pools_.end()) return *found->second;
  (*this)(event::Pool());
  return *pools_.at(event::PoolId::kNone);
}

}  // namespace gpurec::model
