#include "read/replay/collective_replay.h"

#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

using Stage = event::Collective::Stage;

std::optional<uint64_t> InputBytesOf(const event::Collective& event) {
  if ((event.flags & event::Collective::kUnsized) != 0) return std::nullopt;
  if ((event.flags & event::Collective::kShare) == 0) return event.bytes;
  uint64_t bytes = 0;
  if (event.group_size == 0 || __builtin_mul_overflow(event.bytes, event.group_size, &bytes))
    return std::nullopt;
  return bytes;
}

// A group of one rank launches nothing, so the thread's next kernel may be any.
bool MayHave(const GpuOp& op, const event::Collective& event) {
  if (event.stage == Stage::kTied || event.is_captured() || op.name == nullptr) return true;
  return op.kind == OpKind::kKernel && event::Communicates(op.name->text);
}

}  // namespace

Collective CollectiveReplay::RowOf(const event::Collective& event) {
  const bool has_lane = !event::IsMessage(event.function) || event.peer != event::Maybe::kUnknown;
  const bool counted = (event.flags & event::Collective::kCounted) != 0;
  return {.process = &context_.process(),
          .seat = {event.group, event.group_size, event.member},
          .call = {InputBytesOf(event), event.peer, event.function, event.datatype},
          .sequence = has_lane || counted ? event.sequence : 0,
          .counted = counted,
          .unlaunched = event.stage == Stage::kCalled && !context_.process().complete,
          .called = context_.Shifted(event.time),
          .origin = context_.Resolve(event.origin)};
}

void CollectiveReplay::Describe(const format::OpenCollectives::List& events, GpuOp* op) {
  for (const event::Collective& event : events) {
    Collective& row = ready_.emplace_back(RowOf(event));
    if (op == nullptr || !MayHave(*op, event)) continue;
    op->has_collectives = true;
    row.op = op->id;
    row.kernel = op->name;
    row.device = op->device;
    row.stream = op->stream;
    row.launched = op->launched;
    row.state = op->state;
    if (row.origin.stack == nullptr) row.origin = op->origin;
    if (op->timed() && op->kind == OpKind::kKernel) {
      row.start = op->start;
      row.end = op->end;
    }
  }
}

void CollectiveReplay::EndChunk() {
  Describe(open_.TakeLoose(), nullptr);
  for (const Collective& row : ready_) context_.builder().Add(row);
  ready_.clear();
}

void CollectiveReplay::Finish(bool read_all) {
  Describe(read_all ? open_.TakeAll() : open_.TakeLoose(), nullptr);
  EndChunk();
  if (read_all) AddMemberships();
  if (open_.missed_in_graphs() > 0) {
    context_.builder().catalog().notes.push_back(
        {.run = context_.process().run,
         .process = &context_.process(),
         .text = "collectives in CUDA graphs are missing, or have no kernel or sequence, because "
                 "NCCL's profiler interface tells those only from version 5; use NCCL 2.28 or "
                 "later, with no older plugin",
         .kind = event::NoteKind::kGap});
  }
  open_ = {};
}

void CollectiveReplay::AddMemberships() {
  std::map<std::pair<uint64_t, event::Maybe>, Membership> rows;
  for (const auto& [key, standing] : open_.standings()) {
    const event::Collective& latest = standing.latest;
    if ((latest.flags & event::Collective::kCounted) != 0) continue;
    Membership& row = rows[{latest.group, latest.member}];
    row.process = &context_.process();
    row.seat = {latest.group, latest.group_size, latest.member};
    row.reached[latest.lane()] = latest.sequence;
  }
  for (auto& [key, row] : rows) context_.builder().catalog().memberships.push_back(std::move(row));
}

}  // namespace gpurec::model
