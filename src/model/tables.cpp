#include "model/tables.h"

#include <algorithm>
#include <concepts>
#include <type_traits>

#include "model/words.h"

namespace gpurec::model {
namespace {

using Integer = std::optional<int64_t>;

Integer ToInteger(std::integral auto value) {
  if constexpr (std::is_same_v<decltype(value), uint64_t>) {
    return static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
  } else {
    return value;
  }
}
Integer ToInteger(Time time) { return ToNs(time); }
Integer ToInteger(Duration duration) { return duration.count(); }
template <class T>
Integer ToInteger(const std::optional<T>& value) {
  return value ? ToInteger(*value) : std::nullopt;
}
template <class Row>
Integer ToInteger(const Row* row) {
  return row != nullptr ? Integer(row->id) : std::nullopt;
}

template <class T>
std::optional<T> If(bool known, T value) {
  return known ? std::optional(value) : std::nullopt;
}

// For the values in which zero stands for unknown.
template <class T>
Integer NonZero(T value) {
  return value != T{} ? ToInteger(static_cast<uint64_t>(value)) : std::nullopt;
}

std::string_view TextOf(const Name* name) {
  return name != nullptr ? name->text : std::string_view();
}

std::string_view WordOf(const std::optional<Ending>& ending) {
  return ending ? WordFor(ending->kind) : std::string_view();
}

std::optional<int> CodeOf(const std::optional<Ending>& ending) {
  return ending ? ending->code : std::nullopt;
}

Value IntegerValue(const auto& value) {
  const Integer integer = ToInteger(value);
  return integer ? Value(*integer) : Null();
}

Value TextValue(std::string_view text) { return text.empty() ? Value() : text; }

}  // namespace

// clang-format off
// Each takes the column's name and an expression over the row `r`.
#define INTEGER(name, ...) \
  {name, ColumnType::kInteger, []([[maybe_unused]] const auto& r) { return IntegerValue(__VA_ARGS__); }}
#define TEXT(name, ...) {name, ColumnType::kText, [](const auto& r) { return TextValue(__VA_ARGS__); }}

template <>
const Table<Run>& TableOf() {
  static const Table<Run> table{"runs", {
      INTEGER("id", r.id),
      TEXT("path", r.path),
      TEXT("host", r.host),
      TEXT("command", r.command),
      TEXT("version", r.version),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("ending", WordOf(r.ending)),
      INTEGER("code", CodeOf(r.ending)),
      INTEGER("closed", r.closed),
      INTEGER("damaged_bytes", r.damaged_bytes),
  }};
  return table;
}

template <>
const Table<Process>& TableOf() {
  static const Table<Process> table{"processes", {
      INTEGER("id", r.id),
      TEXT("host", r.run->host),
      INTEGER("pid", r.pid),
      INTEGER("rank", r.rank),
      TEXT("command", r.command),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("ending", WordOf(r.ending)),
      INTEGER("code", CodeOf(r.ending)),
      INTEGER("complete", r.complete),
      INTEGER("parent_pid", r.parent_pid),
      INTEGER("run_id", r.run),
  }};
  return table;
}

template <>
const Table<UntracedProcess>& TableOf() {
  static const Table<UntracedProcess> table{"untraced_processes", {
      INTEGER("run_id", r.run),
      INTEGER("pid", r.pid),
      TEXT("command", r.command),
  }};
  return table;
}

template <>
const Table<Device>& TableOf() {
  static const Table<Device> table{"devices", {
      INTEGER("id", r.id),
      TEXT("host", r.host),
      INTEGER("ordinal", r.ordinal),
      TEXT("uuid", r.uuid),
      TEXT("name", r.name),
      INTEGER("memory_bytes", NonZero(r.memory_bytes)),
      TEXT("api", WordFor(r.api)),
      INTEGER("multiprocessors", NonZero(r.multiprocessors)),
      INTEGER("clock_error_ns", r.clock_error),
  }};
  return table;
}

template <>
const Table<GpuOp>& TableOf() {
  static const Table<GpuOp> table{"gpu_ops", {
      INTEGER("id", r.id),
      TEXT("kind", WordFor(r.kind)),
      TEXT("name", TextOf(r.name)),
      INTEGER("process_id", r.process),
      INTEGER("rank", r.process->rank),
      INTEGER("device_id", r.device),
      INTEGER("stream", NonZero(r.stream)),
      INTEGER("start_ns", If(r.timed(), r.start)),
      INTEGER("end_ns", If(r.timed(), r.end)),
      TEXT("state", WordFor(r.state)),
      INTEGER("bytes", NonZero(r.bytes)),
      INTEGER("call_id", NonZero(r.call)),
      INTEGER("zone_id", Integer()),
      INTEGER("stack_id", Integer()),
      INTEGER("grid_x", NonZero(r.shape.grid[0])),
      INTEGER("grid_y", NonZero(r.shape.grid[1])),
      INTEGER("grid_z", NonZero(r.shape.grid[2])),
      INTEGER("block_x", NonZero(r.shape.block[0])),
      INTEGER("block_y", NonZero(r.shape.block[1])),
      INTEGER("block_z", NonZero(r.shape.block[2])),
      INTEGER("registers", NonZero(r.shape.registers)),
      INTEGER("shared_bytes", event::ValueOf(r.shape.shared_bytes)),
      INTEGER("local_bytes", event::ValueOf(r.shape.local_bytes)),
      INTEGER("local_total_bytes", NonZero(r.shape.local_total_bytes)),
      TEXT("source", WordFor(r.source)),
      TEXT("destination", WordFor(r.destination)),
      INTEGER("graph", NonZero(r.graph)),
      INTEGER("graph_node", If(r.graph != 0, r.node)),
  }};
  return table;
}

template <>
const Table<Call>& TableOf() {
  static const Table<Call> table{"calls", {
      INTEGER("id", r.id),
      TEXT("name", TextOf(r.name)),
      INTEGER("process_id", r.process),
      INTEGER("tid", NonZero(r.thread)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      INTEGER("stream", NonZero(r.stream)),
      TEXT("outcome", WordFor(r.outcome)),
      INTEGER("status", If(r.end.has_value(), r.status)),
  }};
  return table;
}

template <>
const Table<Loss>& TableOf() {
  static const Table<Loss> table{"losses", {
      INTEGER("process_id", r.process),
      TEXT("source", WordsFor(r.kind).source),
      TEXT("reason", WordsFor(r.kind).reason),
      INTEGER("count", r.count),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
  }};
  return table;
}

template <>
const Table<Note>& TableOf() {
  static const Table<Note> table{"notes", {
      INTEGER("run_id", r.run),
      INTEGER("process_id", r.process),
      TEXT("text", r.text),
  }};
  return table;
}

template <>
const Table<Zone>& TableOf() {
  static const Table<Zone> table{"zones", {
      INTEGER("id", r.id),
      INTEGER("parent_id", NonZero(r.parent)),
      TEXT("kind", r.on_gpu ? "gpu" : "host"),
      TEXT("name", TextOf(r.site.name)),
      TEXT("function", TextOf(r.site.function)),
      TEXT("file", TextOf(r.site.file)),
      INTEGER("line", NonZero(r.site.line)),
      INTEGER("process_id", r.process),
      INTEGER("tid", NonZero(r.thread)),
      INTEGER("stream", NonZero(r.stream)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("state", WordFor(r.state)),
      TEXT("stream_name", TextOf(r.stream_name)),
  }};
  return table;
}

template <>
const Table<Mark>& TableOf() {
  static const Table<Mark> table{"marks", {
      TEXT("kind", WordFor(r.kind)),
      TEXT("name", TextOf(r.site.name)),
      TEXT("function", TextOf(r.site.function)),
      TEXT("file", TextOf(r.site.file)),
      INTEGER("line", NonZero(r.site.line)),
      INTEGER("process_id", r.process),
      INTEGER("tid", NonZero(r.thread)),
      INTEGER("time_ns", r.time),
  }};
  return table;
}

template <>
const Table<CounterValue>& TableOf() {
  static const Table<CounterValue> table{"counter_values", {
      TEXT("name", TextOf(r.name)),
      INTEGER("process_id", r.process),
      INTEGER("time_ns", r.time),
      {"value", ColumnType::kReal, [](const CounterValue& r) { return Value(r.value); }},
  }};
  return table;
}

template <>
const Table<Allocation>& TableOf() {
  static const Table<Allocation> table{"allocations", {
      INTEGER("id", r.id),
      TEXT("pool", TextOf(r.pool.name)),
      TEXT("level", WordFor(r.pool.level)),
      INTEGER("process_id", r.process),
      INTEGER("device_id", r.pool.device),
      INTEGER("address", static_cast<int64_t>(r.address)),
      INTEGER("bytes", r.bytes),
      INTEGER("alloc_ns", r.allocated),
      INTEGER("free_ns", r.freed),
      INTEGER("stack_id", Integer()),
  }};
  return table;
}

template <>
const Table<Scratch>& TableOf() {
  static const Table<Scratch> table{"scratch", {
      TEXT("op", WordFor(r.op)),
      INTEGER("process_id", r.process),
      INTEGER("device_id", r.device),
      INTEGER("stream", NonZero(r.stream)),
      INTEGER("gpu_op_id", Integer()),
      INTEGER("bytes", NonZero(r.bytes)),
      INTEGER("slots", NonZero(r.slots)),
      INTEGER("use_once", r.use_once),
      INTEGER("alt", r.alternate),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      INTEGER("dispatch", r.dispatch),
  }};
  return table;
}

template <>
const Table<QueueEvent>& TableOf() {
  static const Table<QueueEvent> table{"queue_events", {
      INTEGER("id", r.id),
      INTEGER("session", r.session),
      TEXT("op", WordFor(r.op)),
      INTEGER("process_id", r.process),
      INTEGER("stream", NonZero(r.stream)),
      INTEGER("waits", r.waits),
      INTEGER("signals", r.signals),
      INTEGER("bytes", NonZero(r.bytes)),
      INTEGER("time_ns", r.time),
      INTEGER("number", NonZero(r.number)),
  }};
  return table;
}

template <>
const Table<MemoryEvent>& TableOf() {
  static const Table<MemoryEvent> table{"memory_events", {
      INTEGER("id", r.id),
      INTEGER("session", r.session),
      TEXT("op", WordFor(r.op)),
      INTEGER("process_id", r.process),
      TEXT("pool", TextOf(r.pool)),
      INTEGER("allocation_id", NonZero(r.allocation)),
      INTEGER("bytes", NonZero(r.bytes)),
      INTEGER("time_ns", r.time),
      INTEGER("number", NonZero(r.number)),
  }};
  return table;
}

#undef TEXT
#undef INTEGER
// clang-format on

}  // namespace gpurec::model
