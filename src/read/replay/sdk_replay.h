#pragma once

#include <unordered_map>

#include "read/replay/process_context.h"
#include "read/replay/zone_origins.h"
#include "trace/format/open_scopes.h"

namespace gpurec::model {

// Turns the SDK's events of one process into rows.
// Ownership: borrows `context`.
// Threads: one at a time.
class SdkReplay {
 public:
  static constexpr size_t kMaxLiveAllocations = size_t{1} << 22;

  explicit SdkReplay(ProcessContext& context) : context_(context) {}

  void SelectThread(uint32_t thread);

  ZoneOrigins& origins() { return origins_; }
  const ZoneOrigins& origins() const { return origins_; }

  // False for a checkpoint that restates what we have seen begin.
  void FollowBegins(bool follow) { follow_begins_ = follow; }

  void operator()(const event::Pool& pool);
  void operator()(const event::ZoneBegin& begin);
  void operator()(const event::ZoneEnd& end);
  void operator()(const event::RangeBegin& begin);
  void operator()(const event::RangeEnd& end);
  void operator()(const event::ZoneRequest& request);
  void operator()(const event::Mark& mark);
  void operator()(const event::CounterValue& counter);
  void operator()(const event::GpuZoneBegin& begin);
  void operator()(const event::GpuZoneEnd& end);
  void operator()(const event::Alloc& alloc);
  void operator()(const event::Free& free);
  void operator()(const event::AllocFailure& failure);
  void operator()(const event::QueueEvent& event);
  void operator()(const event::MemoryEvent& event);

  // After a gap in the trace, the next ZoneEnd may belong to a zone that we never saw begin.
  void AbandonZones();

  // Makes rows of all that is still open.
  void Finish();

  // The same, where the rest of the trace is skipped: their ends are then unknown.
  void LeaveUnread();

 private:
  template <class Serial>
  Id IdOf(Serial serial) const {
    return ScopedId(context_.process(), static_cast<uint64_t>(serial));
  }

  template <class Event>
  RuntimeEvent Common(const Event& event);
  void AddHostZone(uint32_t thread, std::span<const event::ZoneBegin> stack,
                   std::optional<Time> end);
  void AddRequests(event::ZoneId id, const Zone& zone);
  void AddRange(const event::RangeBegin& begin, std::optional<Time> end);
  void AddGpuZone(const format::OpenGpuZone& open, const event::GpuZoneEnd& end);
  void ShedAllocations(size_t keep);
  Pool& FindPool(event::PoolId id);

  ProcessContext& context_;
  uint32_t thread_ = 0;
  bool follow_begins_ = true;
  OpState without_end_ = OpState::kUnfinished;
  std::unordered_map<event::PoolId, Pool*> pools_;
  format::OpenScopes open_;
  ZoneOrigins origins_{context_};
  std::unordered_map<event::AllocationId, Allocation> allocations_;
  event::ZoneId last_shed_range_{};  // These three are the highest ids that were given up on.
  event::ZoneId last_shed_gpu_zone_{};
  event::AllocationId last_shed_allocation_{};
};

}  // namespace gpurec::model
