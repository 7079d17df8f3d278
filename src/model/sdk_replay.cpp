#include "model/sdk_replay.h"

namespace gpurec::model {

void SdkReplay::SelectThread(uint32_t thread) {
  thread_ = thread;
  open_.zones.Select(thread);
}

void SdkReplay::operator()(const event::Pool& pool) {
  if (static_cast<size_t>(pool.id) > event::Pool::kMaxCount || pools_.contains(pool.id)) return;
  pools_[pool.id] = &context_.builder().AddPool({.name = context_.FindName(pool.name),
                                                 .process = &context_.process(),
                                                 .device = context_.FindDevice(pool.device).row,
                                                 .level = pool.level,
                                                 .memory = pool.memory});
}

void SdkReplay::operator()(const event::ZoneBegin& begin) {
  if (follow_begins_) open_.zones.Begin(begin);
}

void SdkReplay::operator()(const event::ZoneEnd& end) {
  if (open_.zones.current().empty()) return;
  AddHostZone(thread_, open_.zones.current(), end.time);
  open_.zones.End();
}

void SdkReplay::operator()(const event::RangeBegin& begin) {
  if (!follow_begins_) return;
  for (const auto& shed : open_.ranges.Add(begin.id, begin)) AddRange(shed, std::nullopt);
}

void SdkReplay::operator()(const event::RangeEnd& end) {
  if (const auto begin = open_.ranges.Take(end.id)) AddRange(*begin, end.time);
}

void SdkReplay::operator()(const event::Mark& mark) {
  context_.builder().Add(Mark{.site = context_.FindSite(mark.site),
                              .process = &context_.process(),
                              .time = context_.Shifted(mark.time),
                              .thread = thread_,
                              .kind = mark.kind});
}

void SdkReplay::operator()(const event::CounterValue& counter) {
  context_.builder().Add(CounterValue{.name = context_.FindSite(counter.site).name,
                                      .process = &context_.process(),
                                      .time = context_.Shifted(counter.time),
                                      .value = counter.value});
}

void SdkReplay::operator()(const event::GpuZoneBegin& begin) {
  if (!follow_begins_) return;
  for (const auto& shed : open_.gpu_zones.Add(begin.id, {begin, thread_})) {
    AddGpuZone(shed, {.state = without_end_});
  }
}

void SdkReplay::operator()(const event::GpuZoneEnd& end) {
  if (const auto open = open_.gpu_zones.Take(end.id)) AddGpuZone(*open, end);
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
  for (const Allocation& shed : allocations_.Add(alloc.id, row)) context_.builder().Add(shed);
}

void SdkReplay::operator()(const event::Free& free) {
  std::optional<Allocation> row = allocations_.Take(free.id);
  if (!row) return;
  Pool& pool = context_.builder().catalog().pools[static_cast<size_t>(row->pool->id) - 1];
  row->freed = context_.Shifted(free.time);
  row->live_after_free = pool.Return(row->bytes);
  context_.builder().Add(*row);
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
  allocations_.ForEach([this](const Allocation& row) { context_.builder().Add(row); });
  allocations_.Clear();
}

// For the last zone of `stack`.
void SdkReplay::AddHostZone(uint32_t thread, std::span<const event::ZoneBegin> stack,
                            std::optional<Time> end) {
  const event::ZoneBegin& begin = stack.back();
  context_.builder().Add(
      Zone{.id = IdOf(begin.id),
           .parent = stack.size() > 1 ? IdOf(stack[stack.size() - 2].id) : 0,
           .site = context_.FindSite(begin.site),
           .process = &context_.process(),
           .start = context_.Shifted(begin.time),
           .end = end ? std::optional(context_.Shifted(std::max(*end, begin.time))) : std::nullopt,
           .thread = thread,
           .state = end ? OpState::kDone : without_end_});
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
           .stream_name = context_.FindName(open.begin.stream_name),
           .thread = open.thread,
           .stream = open.begin.stream,
           .state = end.state,
           .on_gpu = true};
  if (end.state == OpState::kDone) {
    row.start = context_.Shifted(end.start);
    row.end = context_.Shifted(std::max(end.start, end.end));
  }
  context_.builder().Add(row);
}

// What is in a pool that was never defined goes into one with no name.
Pool& SdkReplay::FindPool(event::PoolId id) {
  if (const auto found = pools_.find(id); found != pools_.end()) return *found->second;
  (*this)(event::Pool());
  return *pools_.at(event::PoolId::kNone);
}

}  // namespace gpurec::model
