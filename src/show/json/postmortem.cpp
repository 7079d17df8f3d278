#include "show/json/postmortem.h"

#include "analysis/summary/health.h"
#include "read/model/enum_names.h"
#include "show/json/origin.h"
#include "show/text/postmortem.h"

namespace gpurec::report {
namespace {

template <class T, class ToJson>
Json IfSet(const std::optional<T>& value, ToJson to_json) {
  return value ? to_json(*value) : Json();
}

Json OpJson(const model::GpuOp& op) {
  return {{"id", op.id},
          {"name", NameJson(op.name)},
          {"kind", OrNull(model::ToString(op.kind))},
          {"stream", static_cast<uint32_t>(op.stream)},
          {"launched_ns", op.call != 0 ? Json(ToNs(op.launched)) : Json()},
          {"end_ns", op.timed() ? Json(ToNs(op.end)) : Json()},
          {"origin", OriginJson(op.origin)}};
}

Json CallJson(const model::Call& call) {
  return {{"name", NameJson(call.name)},
          {"tid", call.thread},
          {"start_ns", ToNs(call.start)},
          {"origin", OriginJson(call.origin)}};
}

Json StreamJson(const analysis::StreamState& stream) {
  const std::span pending(stream.pending);
  return {{"device", OrdinalJson(stream.device)},
          {"stream", static_cast<uint32_t>(stream.stream)},
          {"last_finished", IfSet(stream.last_finished, OpJson)},
          {"running", pending.empty() ? Json() : OpJson(pending.front())},
          {"certain", stream.certain},
          {"stalled_ns", stream.stalled ? Json(stream.stalled->count()) : Json()},
          {"stalled_at_least", stream.stalled_at_least},
          {"queued", ArrayOf(pending.subspan(pending.empty() ? 0 : 1), OpJson)},
          {"queued_count", std::max<uint64_t>(stream.pending_count, 1) - 1},
          {"candidates", ArrayOf(stream.candidates, OpJson)},
          {"last_unsampled", IfSet(stream.last_unsampled, OpJson)}};
}

Json ThreadJson(const model::HostSample& sample) {
  Json stack = Json::array();
  for (const model::Path* at = sample.stack; at != nullptr; at = at->outer)
    stack.push_back(PlaceJson(at));
  return {{"tid", sample.thread},
          {"time_ns", ToNs(sample.time)},
          {"state", OrNull(model::ToString(sample.state))},
          {"origin", OriginJson({.stack = sample.stack})},
          {"stack", stack},
          {"holder_origin", OriginJson({.stack = sample.holder_stack})}};
}

Json FaultJson(const analysis::Fault& fault) {
  return {{"status", fault.reported_by.status},
          {"certain", fault.certain},
          {"candidates", ArrayOf(fault.candidates, OpJson)},
          {"reported_by", CallJson(fault.reported_by)}};
}

Json ProcessJson(const analysis::ProcessState& state) {
  const model::Process& process = *state.process;
  const model::Ending ending = process.ending.value_or(model::Ending());
  return {{"host", OrNull(process.run->host)},
          {"pid", OrNull(process.pid)},
          {"rank", OrNull(process.rank)},
          {"command", OrNull(process.command)},
          {"ending", OrNull(model::ToString(ending.kind))},
          {"code", OrNull(ending.code)},
          {"paused", state.paused},
          {"fault", IfSet(state.fault, FaultJson)},
          {"open_calls", ArrayOf(state.open_calls, CallJson)},
          {"open_call_count", state.open_call_count},
          {"last_call", IfSet(state.last_call, CallJson)},
          {"threads", ArrayOf(state.threads, ThreadJson)},
          {"streams", ArrayOf(state.streams, StreamJson)},
          {"streams_cut", state.streams_cut}};
}

Json ArrivalJson(const analysis::Arrival* arrival) {
  return {{"rank", analysis::RankOf(*arrival->process, arrival->seat)},
          {"function", OrNull(model::ToString(arrival->call.function))},
          {"bytes", OrNull(arrival->call.bytes)},
          {"datatype", OrNull(model::ToString(arrival->call.datatype))},
          {"peer", OrNull(event::ValueOf(arrival->call.peer))},
          {"origin", OriginJson({.stack = arrival->stack})}};
}

Json StandstillJson(const analysis::Standstill& call) {
  const analysis::Arrival& first = call.first();
  const auto rank_of = [](const auto& each) { return analysis::RankOf(*each.process, each.seat); };
  return {{"group_id", static_cast<int64_t>(first.seat.group)},
          {"group_size", first.seat.size != 0 ? Json(first.seat.size) : Json()},
          {"sequence", first.sequence != 0 ? Json(first.sequence) : Json()},
          {"mismatch", call.mismatch},
          {"entered", ArrayOf(call.entered, ArrivalJson)},
          {"absent", ArrayOf(call.absent, rank_of)},
          {"unrecorded_members", call.unrecorded}};
}

Json BlameJson(event::Culprit culprit) {
  return OrNull(std::to_array<std::string_view>({"", "program", "unknown", "gpu"})
                    .at(static_cast<size_t>(culprit)));
}

Json ComplaintJson(const analysis::Complaint& complaint) {
  const model::DeviceEvent& last = complaint.last;
  return {{"device", last.device->ordinal},
          {"uuid", OrNull(last.device->uuid)},
          {"kind", OrNull(model::ToString(last.kind))},
          {"xid", last.kind == event::Ailment::kXid ? Json(last.value) : Json()},
          {"blame", BlameJson(CulpritOf(last))},
          {"count", complaint.count},
          {"time_ns", ToNs(last.time)}};
}

Json OutOfMemoryJson(const analysis::OutOfMemory& failure) {
  const auto owner_json = [&](const analysis::Owner& owner) {
    return WithCached(WithPool(*owner.pool, OwnerJson(owner)), *owner.pool, failure.cached);
  };
  return WithPool(
      *failure.request.pool,
      {{"time_ns", ToNs(failure.request.time)},
       {"bytes", failure.request.bytes != 0 ? Json(failure.request.bytes) : Json()},
       {"origin", OriginJson(failure.request.origin)},
       {"failures", failure.failures},
       {"went_on", failure.went_on},
       {"device_used_bytes",
        failure.device_use ? Json(failure.device_use->memory_used_bytes) : Json()},
       {"device_sample_ns", failure.device_use ? Json(ToNs(failure.device_use->time)) : Json()},
       {"bound", ToString(failure.bound)},
       {"owners", ArrayOf(failure.owners, owner_json)}});
}

}  // namespace

Json PostmortemJson(const analysis::Postmortem& postmortem, const model::Catalog& catalog) {
  const auto rendezvous_json = [&](const analysis::Rendezvous& rendezvous) -> Json {
    const auto rank_of = [&](size_t index) {
      return OrNull(postmortem.processes[index].process->rank);
    };
    return {{"name", NameJson(rendezvous.collective)},
            {"waiting", rendezvous.waiting},
            {"absent", ArrayOf(rendezvous.absent, rank_of)},
            {"unrecorded", rendezvous.unrecorded}};
  };
  return {
      {"verdict", Verdict(postmortem)},
      {"blame", BlameJson(postmortem.Culprit())},
      {"device_events", ArrayOf(postmortem.complaints, ComplaintJson)},
      {"out_of_memory", IfSet(postmortem.out_of_memory, OutOfMemoryJson)},
      {"collective", IfSet(postmortem.rendezvous, rendezvous_json)},
      {"collectives", postmortem.rendezvous ? ArrayOf(postmortem.rendezvous->calls, StandstillJson)
                                            : Json::array()},
      {"processes", ArrayOf(postmortem.processes, ProcessJson)},
      {"notes", analysis::GatherNotes(catalog)}};
}

}  // namespace gpurec::report
