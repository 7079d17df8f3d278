#pragma once

#include <cstdint>
#include <string_view>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/origin_events.h"
#include "trace/event/values.h"

// The events that programs record themselves, through the SDK. events.h has the rules for them.
namespace gpurec::event {

// ---- Definitions.

struct Pool {
  static constexpr size_t kMaxCount = size_t{1} << 16;

  PoolId id{};
  NameId name{};
  DeviceId device{};
  Level level{};
  Memory memory{};

  using E = Pool;
  static constexpr uint8_t kType = 18;
  using Stored = Fields<&E::id, &E::name, &E::device, &E::level, &E::memory>;
};

// ---- On a host thread. A zone ends with the thread's matching ZoneEnd.

struct ZoneBegin {
  Time time;
  ZoneId id{};
  SiteId site{};

  static constexpr uint8_t kType = 19;
  using Stored = Fields<&ZoneBegin::time, &ZoneBegin::id, &ZoneBegin::site>;
};

struct ZoneEnd {
  Time time;

  static constexpr uint8_t kType = 20;
  using Stored = Fields<&ZoneEnd::time>;
};

struct Mark {
  Time time;
  SiteId site{};
  MarkKind kind{};

  static constexpr uint8_t kType = 21;
  using Stored = Fields<&Mark::time, &Mark::site, &Mark::kind>;
};

struct CounterValue {
  Time time;
  double value = 0;
  SiteId site{};

  using E = CounterValue;
  static constexpr uint8_t kType = 22;
  using Stored = Fields<&E::time, &E::site, &E::value>;
};

// ---- Zones that need not nest, and may end on any thread. A process has these in one order.

struct RangeBegin {
  Time time;
  ZoneId id{};
  SiteId site{};
  uint32_t thread = 0;

  using E = RangeBegin;
  static constexpr uint8_t kType = 36;
  using Stored = Fields<&E::time, &E::id, &E::site, &E::thread>;
};

struct RangeEnd {
  Time time;
  ZoneId id{};

  static constexpr uint8_t kType = 37;
  using Stored = Fields<&RangeEnd::time, &RangeEnd::id>;
};

// An open zone or range works for this request. It goes where that one's begin went.
struct ZoneRequest {
  static constexpr size_t kMaxBytes = 120;

  ZoneId zone{};
  std::string_view id;

  static constexpr uint8_t kType = 62;
  using Stored = Fields<&ZoneRequest::zone, &ZoneRequest::id>;
};

// ---- On a stream. Like a kernel, a zone is named when it is made and timed later.

struct GpuZoneBegin {
  ZoneId id{};
  ZoneId parent{};
  SiteId site{};
  StreamId stream{};
  NameId stream_name{};
  DeviceId device{};
  Time time;  // When the host began it, or prepared its graph. Early traces lack it.
  uint8_t in_graph = 0;

  using E = GpuZoneBegin;
  static constexpr uint8_t kType = 23;
  using Stored = Fields<&E::id, &E::parent, &E::site, &E::stream, &E::stream_name, &E::device,
                        &E::time, &E::in_graph>;
};

struct GpuZoneEnd {
  Time start;
  Time end;
  ZoneId id{};
  OpState state{};
  Time closed;  // When the host ended it, or submitted its graph. Early traces lack it.

  using E = GpuZoneEnd;
  static constexpr uint8_t kType = 24;
  using Stored = Fields<&E::start, &E::end, &E::id, &E::state, &E::closed>;
};

// ---- Memory. A process has these in one order, whichever threads make them.

struct Alloc {
  Time time;
  AllocationId id{};
  uint64_t address = 0;
  uint64_t bytes = 0;
  PoolId pool{};
  Origin origin;

  using E = Alloc;
  static constexpr uint8_t kType = 25;
  using Stored = Fields<&E::time, &E::id, &E::pool, &E::address, &E::bytes, &E::origin>;
};

struct Free {
  Time time;
  AllocationId id{};

  static constexpr uint8_t kType = 26;
  using Stored = Fields<&Free::time, &Free::id>;
};

struct AllocFailure {
  Time time;
  uint64_t bytes = 0;
  PoolId pool{};
  Origin origin;

  using E = AllocFailure;
  static constexpr uint8_t kType = 33;
  using Stored = Fields<&E::time, &E::pool, &E::bytes, &E::origin>;
};

struct Scratch {
  static constexpr uint8_t kUseOnce = 1;
  static constexpr uint8_t kAlternate = 2;

  Time start;
  Time end;
  uint64_t dispatch = 0;  // Plus one.
  uint64_t bytes = 0;
  uint64_t slots = 0;
  DeviceId device{};
  StreamId stream{};
  ScratchOp op{};
  uint8_t flags = 0;
  LaunchId launch{};  // That caused it.

  using E = Scratch;
  static constexpr uint8_t kType = 27;
  using Stored = Fields<&E::start, &E::end, &E::op, &E::flags, &E::device, &E::stream, &E::dispatch,
                        &E::bytes, &E::slots, &E::launch>;
};

// ---- A runtime's own account of itself.

struct QueueEvent {
  Time time;
  EventNumber number{};
  uint64_t session = 0;
  uint64_t bytes = 0;
  StreamId stream{};
  uint32_t waits = 0;
  uint32_t signals = 0;
  QueueOp op{};

  using E = QueueEvent;
  static constexpr uint8_t kType = 28;
  using Stored = Fields<&E::time, &E::number, &E::session, &E::op, &E::stream, &E::waits,
                        &E::signals, &E::bytes>;
};

struct MemoryEvent {
  Time time;
  EventNumber number{};
  uint64_t session = 0;
  AllocationId allocation{};
  uint64_t bytes = 0;
  PoolId pool{};
  MemoryOp op{};

  using E = MemoryEvent;
  static constexpr uint8_t kType = 29;
  using Stored =
      Fields<&E::time, &E::number, &E::session, &E::op, &E::pool, &E::allocation, &E::bytes>;
};

}  // namespace gpurec::event
