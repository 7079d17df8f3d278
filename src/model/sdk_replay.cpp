#include "model/sdk_replay.h"

namespace gpurec::model {
namespace {

constexpr event::GpuZoneEnd kNeverEnded{.state = OpState::kUnfinished};

}  // namespace

// Other rows refer to zones and allocations by their serial numbers, so ids are made from those.
template <class Serial>
Id SdkReplay::IdOf(Serial serial) const {
  constexpr int kSerialBits = 40;
  const uint64_t number = static_cast<uint64_t>(serial) & ((uint64_t{1} << kSerialBits) - 1);
  return number == 0 ? 0 : ((context_.process().id - 1) << kSerialBits) | static_cast<Id>(number);
}

void SdkReplay::SelectThread(uint32_t thread) {
  thread_ = thread;
  open_.zones.Select(thread);
}

void SdkReplay::operator()(const event::Site& site) {
  if (static_cast<size_t>(site.id) > event::Site::kMaxCount) return;
  sites_[site.id] = {.name = context_.FindName(site.name),
                     .function = context_.FindName(site.function),
                     .file = context_.FindName(site.file),
                     .line = site.line};
}

void SdkReplay::operator()(const event::Pool& pool) {
  if (static_cast<size_t>(pool.id) > event::Pool::kMaxCount) return;
  pools_[pool.id] = {.name = context_.FindName(pool.name),
                     .device = context_.FindDevice(pool.device).row,
                     .level = pool.level};
}

void SdkReplay::operator()(const event::ZoneBegin& begin) {
  if (follow_begins_) open_.zones.Begin(begin);
}

void SdkReplay::operator()(const event::ZoneEnd& end) {
  if (open_.zones.current().empty()) return;
  AddHostZone(thread_, open_.zones.current(), end.time);
  open_.zones.End();
}

void SdkReplay::operator()(const event::Mark& mark) {
  context_.builder().Add(Mark{.site = FindSite(mark.site),
                              .process = &context_.process(),
                              .time = context_.Shifted(mark.time),
                              .thread = thread_,
                              .kind = mark.kind});
}

void SdkReplay::operator()(const event::CounterValue& counter) {
  context_.builder().Add(CounterValue{.name = FindSite(counter.site).name,
                                      .process = &context_.process(),
                                      .time = context_.Shifted(counter.time),
                                      .value = counter.value});
}

void SdkReplay::operator()(const event::GpuZoneBegin& begin) {
  if (!follow_begins_) return;
  for (const auto& shed : open_.gpu_zones.Add(begin.id, {begin, thread_})) {
    AddGpuZone(shed, kNeverEnded);
  }
}

void SdkReplay::operator()(const event::GpuZoneEnd& end) {
  if (const auto open = open_.gpu_zones.Take(end.id)) AddGpuZone(*open, end);
}

void SdkReplay::operator()(const event::Alloc& alloc) {
  if (!follow_begins_) return;
  for (const event::Alloc& shed : open_.allocations.Add(alloc.id, alloc)) {
    AddAllocation(shed, std::nullopt);
  }
}

void SdkReplay::operator()(const event::Free& free) {
  if (const auto alloc = open_.allocations.Take(free.id)) {
    AddAllocation(*alloc, context_.Shifted(free.time));
  }
}

void SdkReplay::operator()(const event::Scratch& scratch) {
  context_.builder().Add(Scratch{
      .process = &context_.process(),
      .device = context_.FindDevice(scratch.device).row,
      .start = context_.Shifted(scratch.start),
      .end = context_.Shifted(scratch.end),
      .dispatch = scratch.dispatch != 0 ? std::optional(scratch.dispatch - 1) : std::nullopt,
      .bytes = scratch.bytes,
      .slots = scratch.slots,
      .stream = scratch.stream,
      .op = scratch.op,
      .use_once = (scratch.flags & event::Scratch::kUseOnce) != 0,
      .alternate = (scratch.flags & event::Scratch::kAlternate) != 0});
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

void SdkReplay::Finish() {
  AbandonZones();
  open_.gpu_zones.ForEach(
      [this](const format::OpenGpuZone& open) { AddGpuZone(open, kNeverEnded); });
  open_.gpu_zones.Clear();
  open_.allocations.ForEach(
      [this](const event::Alloc& alloc) { AddAllocation(alloc, std::nullopt); });
  open_.allocations.Clear();
}

// For the last zone of `stack`.
void SdkReplay::AddHostZone(uint32_t thread, std::span<const event::ZoneBegin> stack,
                            std::optional<Time> end) {
  const event::ZoneBegin& begin = stack.back();
  context_.builder().Add(
      Zone{.id = IdOf(begin.id),
           .parent = stack.size() > 1 ? IdOf(stack[stack.size() - 2].id) : 0,
           .site = FindSite(begin.site),
           .process = &context_.process(),
           .start = context_.Shifted(begin.time),
           .end = end ? std::optional(context_.Shifted(std::max(*end, begin.time))) : std::nullopt,
           .thread = thread,
           .state = end ? OpState::kDone : OpState::kUnfinished});
}

void SdkReplay::AddGpuZone(const format::OpenGpuZone& open, const event::GpuZoneEnd& end) {
  Zone row{.id = IdOf(open.begin.id),
           .parent = IdOf(open.begin.parent),
           .site = FindSite(open.begin.site),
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

void SdkReplay::AddAllocation(const event::Alloc& alloc, std::optional<Time> freed) {
  context_.builder().Add(Allocation{.id = IdOf(alloc.id),
                                    .pool = FindPool(alloc.pool),
                                    .process = &context_.process(),
                                    .address = alloc.address,
                                    .bytes = alloc.bytes,
                                    .allocated = context_.Shifted(alloc.time),
                                    .freed = freed});
}

Site SdkReplay::FindSite(event::SiteId id) const {
  const auto found = sites_.find(id);
  return found != sites_.end() ? found->second : Site();
}

Pool SdkReplay::FindPool(event::PoolId id) const {
  const auto found = pools_.find(id);
  return found != pools_.end() ? found->second : Pool();
}

}  // namespace gpurec::model
