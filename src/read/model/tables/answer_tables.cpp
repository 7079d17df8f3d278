#include "read/model/tables/cells.h"

namespace gpurec::model {

using namespace cells;

namespace {

const Path* IfListed(const Path* stack) {
  return stack != nullptr && stack->id > 0 ? stack : nullptr;
}

}  // namespace

// clang-format off
template <>
const Table<IdlePart>& TableOf() {
  static const Table<IdlePart> table{"idle", {
      INTEGER("device_id", r.device),
      INTEGER("process_id", NonZero(r.process)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      TEXT("cause", r.cause),
      INTEGER("call_id", NonZero(r.call)),
      INTEGER("stack_id", IfListed(r.origin.stack)),
      TEXT("own_file", TextOf(OwnSite(r.origin.stack).file)),
      INTEGER("own_line", NonZero(OwnSite(r.origin.stack).line)),
      TEXT("zone", TextOf(r.zone)),
  }};
  return table;
}

template <>
const Table<StepRow>& TableOf() {
  static const Table<StepRow> table{"steps", {
      INTEGER("step", r.number),
      INTEGER("process_id", r.process),
      INTEGER("rank", r.process->rank),
      INTEGER("device_id", r.device),
      TEXT("source", r.source),
      TEXT("name", TextOf(r.name)),
      INTEGER("start_ns", r.start),
      INTEGER("end_ns", r.end),
      INTEGER("busy_ns", If(r.ops > 0, r.busy)),
      INTEGER("ops", r.ops),
      INTEGER("steady", r.steady),
      INTEGER("kind", r.kind),
      INTEGER("request", NonZero(r.request)),
      TEXT("phase", r.phase),
  }};
  return table;
}

template <>
const Table<CounterRow>& TableOf() {
  static const Table<CounterRow> table{"device_counters", {
      TEXT("architecture", r.architecture),
      TEXT("counting", r.counting),
      TEXT("function", r.function),
      TEXT("file", r.file),
      INTEGER("line", NonZero(r.line)),
      INTEGER("threads", r.threads),
      REAL("lane_use", r.lane_use),
      INTEGER("warp_instructions", r.warp_instructions),
      TEXT("stall", r.stall),
      INTEGER("samples", r.samples),
      TEXT("sampling", r.sampling),
  }};
  return table;
}
// clang-format on

}  // namespace gpurec::model
