#pragma once

#include "model/rows.h"

// The rows of what programs record through the SDK.
namespace gpurec::model {

struct Site {
  const Name* name = nullptr;
  const Name* function = nullptr;
  const Name* file = nullptr;
  uint32_t line = 0;
};

struct Pool {
  const Name* name = nullptr;
  const Device* device = nullptr;
  event::Level level{};
};

struct Zone {
  Id id = 0;
  Id parent = 0;  // 0 for none.
  Site site;
  const Process* process = nullptr;
  const Name* stream_name = nullptr;
  std::optional<Time> start;
  std::optional<Time> end;
  uint32_t thread = 0;
  event::StreamId stream{};
  OpState state{};
  bool on_gpu = false;
};

struct Mark {
  Site site;
  const Process* process = nullptr;
  Time time;
  uint32_t thread = 0;
  event::MarkKind kind{};
};

struct CounterValue {
  const Name* name = nullptr;
  const Process* process = nullptr;
  Time time;
  double value = 0;
};

struct Allocation {
  Id id = 0;
  Pool pool;
  const Process* process = nullptr;
  uint64_t address = 0;
  uint64_t bytes = 0;
  Time allocated;
  std::optional<Time> freed;
};

struct Scratch {
  const Process* process = nullptr;
  const Device* device = nullptr;
  Time start;
  Time end;
  std::optional<uint64_t> dispatch;
  uint64_t bytes = 0;
  uint64_t slots = 0;
  event::StreamId stream{};
  event::ScratchOp op{};
  bool use_once = false;
  bool alternate = false;
};

// What the two kinds of a runtime's own events share.
struct RuntimeEvent {
  Id id = 0;
  const Process* process = nullptr;
  uint64_t session = 0;
  event::EventNumber number{};
  Time time;
  uint64_t bytes = 0;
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
