#include "read/model/hardware/limits.h"
#include "read/model/origins/signs.h"
#include "read/model/tables/cells.h"

namespace gpurec::model {

using namespace cells;

namespace {

std::string_view FamilyName(const GpuOp& op) {
  return op.kind == OpKind::kKernel && op.name != nullptr ? ToString(op.name->traits.family) : "";
}

// Blank unless the kernel's occupancy is known.
template <class Cell>
Cell FromOccupancy(const GpuOp& op, auto cell_of) {
  const std::optional<Occupancy> occupancy = OccupancyOf(op.device, op.shape);
  return occupancy ? Cell(cell_of(*occupancy)) : Cell();
}

}  // namespace

// clang-format off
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
      TEXT("ending", EndingOf(r.ending)),
      INTEGER("code", CodeOf(r.ending)),
      INTEGER("closed", r.closed),
      INTEGER("damaged_bytes", r.damaged_bytes),
      TEXT("imported_from", r.imported_from),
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
      TEXT("ending", EndingOf(r.ending)),
      INTEGER("code", CodeOf(r.ending)),
      INTEGER("complete", r.complete),
      INTEGER("world_size", NonZero(r.world_size)),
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
      TEXT("api", ToString(r.api)),
      INTEGER("multiprocessors", NonZero(r.multiprocessors)),
      INTEGER("clock_error_ns", r.clock_error),
      INTEGER("compute_capability", NonZero(r.capability)),
      INTEGER("clock_khz", NonZero(r.clock_khz)),
      INTEGER("memory_bytes_per_s", NonZero(r.memory_bytes_per_s)),
  }};
  return table;
}

template <>
const Table<GpuOp>& TableOf() {
  static const Table<GpuOp> table{"gpu_ops", {
      INTEGER("id", r.id),
      TEXT("kind", ToString(r.kind)),
      TEXT("name", TextOf(r.name)),
      INTEGER("process_id", r.process),
      INTEGER("rank", r.process->rank),
      INTEGER("device_id", r.device),
      INTEGER("stream", NonZero(r.stream)),
      INTEGER("start_ns", If(r.timed(), r.start)),
      INTEGER("end_ns", If(r.timed(), r.end)),
      TEXT("state", ToString(r.state)),
      INTEGER("bytes", NonZero(r.bytes)),
      INTEGER("call_id", NonZero(r.call)),
      ORIGIN_COLUMNS,
      TEXT("origin", OriginKindOf(r)),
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
      TEXT("source", ToString(r.source)),
      TEXT("destination", ToString(r.destination)),
      INTEGER("graph", NonZero(r.graph)),
      INTEGER("graph_node", If(r.graph != 0, r.node)),
      INTEGER("weight", If(r.timed(), r.weight)),
      TEXT("short_name", r.name != nullptr ? r.name->short_text() : std::string_view()),
      TEXT("module", TextOf(r.origin.module)),
      TEXT("phase", ToString(PhaseOf(r.origin))),
      TEXT("family", FamilyName(r)),
      INTEGER("flops", NonZero(r.share.Of(&OperatorCost::flops))),
      INTEGER("other_flops", NonZero(r.share.Of(&OperatorCost::other_flops))),
      INTEGER("operand_bytes", NonZero(r.share.Of(&OperatorCost::bytes))),
      REAL("occupancy", FromOccupancy<std::optional<double>>(r, [](auto o) { return o.share; })),
      TEXT("occupancy_limit",
           FromOccupancy<std::string_view>(r, [](auto o) { return ToString(o.limit); })),
      REAL("waves", FromOccupancy<std::optional<double>>(
                        r, [&](auto o) { return WavesOf(*r.device, r.shape, o); })),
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
      TEXT("outcome", ToString(r.outcome)),
      INTEGER("status", If(r.end.has_value(), r.status)),
      ORIGIN_COLUMNS,
      INTEGER("event", If(r.event != 0, static_cast<int64_t>(r.event))),
  }};
  return table;
}

template <>
const Table<Loss>& TableOf() {
  static const Table<Loss> table{"losses", {
      INTEGER("process_id", r.process),
      TEXT("source", Explain(r.kind).source),
      TEXT("reason", Explain(r.kind).reason),
      INTEGER("count", r.count),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("what", Explain(r.kind).what),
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
const Table<Frame>& TableOf() {
  static const Table<Frame> table{"frames", {
      INTEGER("stack_id", r.stack),
      INTEGER("depth", r.stack->depth - r.at->depth),
      TEXT("function", TextOf(r.at->site.function)),
      TEXT("file", TextOf(r.at->site.file)),
      INTEGER("line", NonZero(r.at->site.line)),
      INTEGER("own", r.at->own == r.at && r.at->site.file != nullptr),
  }};
  return table;
}

template <>
const Table<Label>& TableOf() {
  static const Table<Label> table{"labels", {
      INTEGER("process_id", r.process),
      INTEGER("tid", NonZero(r.thread)),
      INTEGER("stream", NonZero(r.stream)),
      TEXT("name", TextOf(r.name)),
  }};
  return table;
}

template <>
const Table<EarlierKernel>& TableOf() {
  static const Table<EarlierKernel> table{"earlier_kernels", {
      INTEGER("run_id", r.run),
      TEXT("name", TextOf(r.name)),
      INTEGER("count", r.count),
      INTEGER("total_ns", r.total.count()),
  }};
  return table;
}

template <>
const Table<Trigger>& TableOf() {
  static const Table<Trigger> table{"triggers", {
      INTEGER("run_id", r.run),
      TEXT("kind", ToString(r.kind)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      INTEGER("excess_ns", NonZero(r.excess.count())),
      TEXT("text", std::string_view(r.text)),
      TEXT("cause", std::string_view(r.cause)),
      TEXT("origin", std::string_view(r.origin)),
  }};
  return table;
}

template <>
const Table<Gap>& TableOf() {
  static const Table<Gap> table{"gaps", {
      INTEGER("process_id", r.process),
      TEXT("reason", ToString(r.kind)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
  }};
  return table;
}

template <>
const Table<HostSample>& TableOf() {
  static const Table<HostSample> table{"host_samples", {
      INTEGER("process_id", r.process),
      INTEGER("tid", NonZero(r.thread)),
      INTEGER("time_ns", r.time),
      INTEGER("length_ns", r.length),
      TEXT("state", ToString(r.state)),
      INTEGER("stack_id", r.stack),
      TEXT("own_file", TextOf(OwnSite(r.stack).file)),
      INTEGER("own_line", NonZero(OwnSite(r.stack).line)),
      INTEGER("holder_tid", NonZero(r.holder)),
      INTEGER("holder_stack_id", r.holder_stack),
      INTEGER("dropped_before", r.dropped),
  }};
  return table;
}

template <>
const Table<DeviceMetric>& TableOf() {
  static const Table<DeviceMetric> table{"device_metrics", {
      INTEGER("device_id", r.device),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("name", r.metric->name),
      REAL("value", r.value),
  }};
  return table;
}

template <>
const Table<Collective>& TableOf() {
  static const Table<Collective> table{"collectives", {
      INTEGER("process_id", r.process),
      INTEGER("rank", r.process->rank),
      INTEGER("group_id", If(r.seat.group != 0, static_cast<int64_t>(r.seat.group))),
      INTEGER("group_size", NonZero(r.seat.size)),
      INTEGER("group_rank", event::ValueOf(r.seat.member)),
      INTEGER("sequence", NonZero(r.sequence)),
      TEXT("function", ToString(r.call.function)),
      TEXT("datatype", ToString(r.call.datatype)),
      INTEGER("bytes", r.call.bytes),
      INTEGER("peer", event::ValueOf(r.call.peer)),
      INTEGER("gpu_op_id", NonZero(r.op)),
      INTEGER("called_ns", r.called),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      ORIGIN_COLUMNS,
  }};
  return table;
}

// clang-format on

}  // namespace gpurec::model
