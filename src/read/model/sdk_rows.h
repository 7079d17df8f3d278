#pragma once

#include <algorithm>
#include <array>

#include "read/model/rows.h"
#include "trace/event/sdk_events.h"

// The rows of what programs record through the SDK.
namespace gpurec::model {

// Memory of one kind that one process takes from one place. Pools of different levels overlap, so
// their figures are never added.
struct Pool {
  Id id = 0;
  const Name* name = nullptr;
  const Process* process = nullptr;
  const Device* device = nullptr;
  event::Level level{};
  Memory memory{};
  uint64_t live_bytes = 0;  // As far as the trace has been read.
  uint64_t peak_bytes = 0;
  Time peak_time;

  // These return what is live afterwards.
  uint64_t Take(uint64_t bytes, Time time) {
    Accumulate(live_bytes, bytes);
    if (live_bytes > peak_bytes) {
      peak_bytes = live_bytes;
      peak_time = time;
    }
    return live_bytes;
  }

  uint64_t Return(uint64_t bytes) { return live_bytes -= std::min(bytes, live_bytes); }
};

struct Zone {
  Id id = 0;
  Id parent = 0;  // 0 for none.
  Site site;
  const Process* process = nullptr;
  const Device* device = nullptr;  // Of a zone on a GPU.
  const Name* stream_name = nullptr;
  std::optional<Time> start;
  std::optional<Time> end;
  uint32_t thread = 0;
  event::StreamId stream{};
  OpState state{};
  bool on_gpu = false;

  // The rest is in no table, and is only for a zone that gpurec recorded itself.
  bool is_work = false;  // It is on a stream, and no backend has shown what ran there.

  // Of one on a stream: the host gave it to the stream between these two, and its end at `closed`.
  Time issued_from;
  Time issued;
  std::optional<Time> closed;

  // Its site as a stack, and the zones that it lies in, with itself. Null if there are too many
  // places, or if it is on the host and shorter than kShortestPlaced.
  const Path* frame = nullptr;
  const Path* nest = nullptr;
  static constexpr Duration kShortestPlaced = std::chrono::microseconds(100);

  using Times =
      event::Fields<&Zone::start, &Zone::end, &Zone::issued_from, &Zone::issued, &Zone::closed>;

  bool is_of_sdk_stream() const { return on_gpu && process->run->imported_from.empty(); }
};

// A zone's work for one request. The id is in the row, since there is no end to them.
struct Request {
  // Making it valid UTF-8 may have lengthened it.
  static constexpr size_t kMaxBytes = 2 * event::ZoneRequest::kMaxBytes;

  Id zone = 0;
  const Name* name = nullptr;  // Of the zone.
  const Process* process = nullptr;
  Time start;
  std::optional<Time> end;
  uint8_t size = 0;
  std::array<char, kMaxBytes> text{};

  using Times = event::Fields<&Request::start, &Request::end>;

  std::string_view id() const { return {text.data(), size}; }
};

struct Mark {
  Site site;
  const Process* process = nullptr;
  Time time;
  uint32_t thread = 0;
  event::MarkKind kind{};

  using Times = event::Fields<&Mark::time>;
};

struct CounterValue {
  const Name* name = nullptr;
  const Process* process = nullptr;
  Time time;
  double value = 0;

  using Times = event::Fields<&CounterValue::time>;
};

struct Allocation {
  Id id = 0;
  const Pool* pool = nullptr;  // Never null.
  uint64_t address = 0;
  uint64_t bytes = 0;
  Time allocated;
  std::optional<Time> freed;
  uint64_t live_after_alloc = 0;  // In its pool.
  uint64_t live_after_free = 0;
  Origin origin;

  using Times = event::Fields<&Allocation::allocated, &Allocation::freed>;
};

struct AllocFailure {
  const Pool* pool = nullptr;  // Never null.
  Time time;
  uint64_t bytes = 0;
  Origin origin;

  using Times = event::Fields<&AllocFailure::time>;
};

struct Scratch {
  const Process* process = nullptr;
  const Device* device = nullptr;
  Time start;
  Time end;
  std::optional<uint64_t> dispatch;
  Id gpu_op = 0;  // That caused it, with its name and origin.
  const Name* kernel = nullptr;
  Origin origin;
  uint64_t bytes = 0;
  uint64_t slots = 0;
  event::StreamId stream{};
  event::ScratchOp op{};
  bool use_once = false;
  bool alternate = false;

  using Times = event::Fields<&Scratch::start, &Scratch::end>;
};

// What the two kinds of a runtime's own events share.
struct RuntimeEvent {
  Id id = 0;
  const Process* process = nullptr;
  uint64_t session = 0;
  event::EventNumber number{};
  Time time;
  uint64_t bytes = 0;

  using Times = event::Fields<&RuntimeEvent::time>;
};

struct QueueEvent : RuntimeEvent {
  event::StreamId stream{};
  uint32_t waits = 0;
  uint32_t signals = 0;
  event::QueueOp op{};
};

struct MemoryEvent : RuntimeEvent {
  const Name* pool = nullptr;
  Id allocation = 0;
  event::MemoryOp op{};
};

}  // namespace gpurec::model
