#include "read/replay/process_replay.h"

#include <algorithm>
#include <utility>

#include "base/quantity.h"

namespace gpurec::model {
namespace {

using event::LossKind;

// Results from two threads on one stream can arrive this far out of order.
constexpr auto kReorderWindow = std::chrono::seconds(1);

constexpr size_t kMaxHeldResults = size_t{1} << 16;

void RaiseClockError(Device* device, Duration error) {
  if (device != nullptr) device->clock_error = std::max(device->clock_error.value_or(error), error);
}

bool IsCudaOfOurs(const Process& process, const Device* device) {
  return device != nullptr && device->api == event::Api::kCuda &&
         process.run->imported_from.empty();
}

}  // namespace

void ProcessReplay::StartChunk(bool is_checkpoint, size_t segment, Time last_time) {
  if (!first_segment_) first_segment_ = segment;
  has_had_events_ |= !is_checkpoint;
  follow_calls_ = !is_checkpoint || (!has_had_events_ && segment == first_segment_);
  sdk_.FollowBegins(follow_calls_);
  latest_ = std::max(latest_, last_time);
}

void ProcessReplay::EndChunk() {
  ReleaseResults();
  operators_.Release(context_.Shifted(latest_));
  reckoning_.Settle(latest_);
  collectives_.EndChunk();
}

void ProcessReplay::operator()(const event::ProcessStart& start) {
  context_.builder().AwaitConsumer();
  birth_ = start.birth;
  if (start.pid != 0) process_.pid = start.pid;
  if (start.parent_pid != 0) process_.parent_pid = start.parent_pid;
  process_.rank = event::ValueOf(start.rank);
  process_.world_size = start.world_size;
  context_.Insist(start.command);
  process_.command = context_.texts().Text(start.command);
  process_.start = context_.Shifted(start.time);
}

void ProcessReplay::operator()(const event::Note& note) {
  context_.Insist(note.text);
  if (context_.texts().Find(note.text) == nullptr || !notes_.insert(note.text).second) return;
  context_.builder().catalog().notes.push_back({.run = process_.run,
                                                .process = &process_,
                                                .text = context_.texts().Text(note.text),
                                                .kind = note.kind});
}

template <class Event>
void ProcessReplay::Begin(const Event& event) {
  sdk_.origins().NoteBackend();
  if (!follow_calls_) return;
  if constexpr (std::is_same_v<Event, event::Launch>) {
    has_cohorts_ |= event.cohort != event::CohortId::kNone;
    collectives_.open().Add(event);
  }
  work_.Begin(thread_, event, static_cast<uint64_t>(context_.builder().NextCallId()));
  if (work_.IsOverLimits()) [[unlikely]] {
    Shed();
  }
}

template void ProcessReplay::Begin(const event::Call&);
template void ProcessReplay::Begin(const event::Launch&);

void ProcessReplay::Shed() {
  for (const format::OpenCall& open : work_.ShedCalls()) {
    context_.overruns().Count(Limit::kOpenCalls);
    AddCall(open, nullptr);
  }
  std::vector<format::PendingLaunch> shed = work_.ShedLaunches();
  for (const format::PendingLaunch& pending : shed) {
    if (pending.overtaken) GiveUp(pending);
  }
  std::erase_if(shed, [](const format::PendingLaunch& pending) { return pending.overtaken; });
  if (backlog_.Add(shed)) return;
  for (const format::PendingLaunch& pending : shed) {
    last_given_up_ = std::max(last_given_up_, pending.launch.id);
    GiveUp(pending);
  }
}

// Puts a launch where its results look for it.
inline void ProcessReplay::Recall(event::LaunchId launch) {
  if (backlog_.empty() || work_.Find(launch) != nullptr) [[likely]] {
    return;
  }
  if (const auto pending = backlog_.Take(launch)) work_.Restore(*pending);
}

void ProcessReplay::operator()(const event::CallEnd& end) {
  if (!follow_calls_) return;
  collectives_.open().Add(end);
  faulted_ |= end.outcome == event::Outcome::kFaulted;
  if (end.outcome == event::Outcome::kUnsampled || has_cohorts_) EndLaunch(end);
  if (const std::optional<format::OpenCall> open = work_.End(thread_, end)) {
    AddCall(*open, &end);
    if (open->launch == event::LaunchId::kNone) NoteIfWait(*open, end);
  }
}

// Under a budget, or in a pause.
void ProcessReplay::EndLaunch(const event::CallEnd& end) {
  const format::PendingLaunch* pending = work_.BeingMade(thread_);
  const bool unsampled = end.outcome == event::Outcome::kUnsampled;
  if (pending == nullptr || (!unsampled && end.outcome != event::Outcome::kOk)) return;
  if (pending->launch.cohort != event::CohortId::kNone) {
    reckoning_.AddLaunch(*pending, end.time, !unsampled);
  } else if (unsampled) {
    AddUntimed(*pending, OpState::kUnsampled);
    gaps_.NoteUnsampled(context_.Shifted(pending->launch.time));
    if (pending->launch.kind == OpKind::kGraph) audit_.NoteUntimedReplay(pending->launch.time);
  }
}

void ProcessReplay::Withdraw(const event::Op& op) {
  Recall(op.launch);
  const format::PendingLaunch* pending = work_.Match(op);
  if (pending != nullptr && !reckoning_.Withdraw(pending->launch))
    AddUntimed(*pending, OpState::kUnsampled);
}

// Most calls do not say which device they are about. Other profilers' times are kept as they are.
void ProcessReplay::NoteIfWait(const format::OpenCall& open, const event::CallEnd& end) {
  const event::Call& call = open.call;
  const Name* name = context_.FindName(call.call);
  if (name == nullptr || end.outcome != event::Outcome::kOk || !process_.run->imported_from.empty())
    return;
  const bool for_stream =
      name->text == "cuStreamSynchronize" && call.stream != event::StreamId::kNone;
  if (!for_stream && name->text != "cuCtxSynchronize") return;
  if (has_cohorts_ && (for_stream || call.device != event::DeviceId::kNone))
    reckoning_.AddWait(call, end.time);
  if (context_.has_one_device()) {
    audit_.NoteWait(open.thread, for_stream ? call.stream : event::StreamId::kNone, call.time,
                    end.time);
  }
}

void ProcessReplay::operator()(const event::Gap& gap) {
  sdk_.origins().NoteBackend();
  gaps_.Add(gap);
  if (!has_cohorts_) audit_.NoteUntimedReplay(gap.start);
}

// What follows a result that is held is held too, so that rows keep their order.
template <class Result>
void ProcessReplay::Take(const Result& result) {
  if (result.state == OpState::kUnsampled && has_cohorts_) [[unlikely]] {
    Withdraw(result);
    return;
  }
  if (held_.empty() && (result.graph == 0 || !audit_.has_untimed_replays())) [[likely]] {
    AddResult(result);
    return;
  }
  held_.emplace_back(result);
  if (held_.size() == kMaxHeldResults) ReleaseResults();
}

template void ProcessReplay::Take(const event::Kernel&);
template void ProcessReplay::Take(const event::Transfer&);

void ProcessReplay::ReleaseResults() {
  const auto held = std::exchange(held_, {});
  std::map<event::LaunchId, std::vector<const event::Op*>> replays;
  for (const auto& result : held) {
    const auto* op = std::visit([](const event::Op& base) { return &base; }, result);
    if (op->graph != 0 && op->state == OpState::kDone) replays[op->launch].push_back(op);
  }
  for (const auto& [id, nodes] : replays) {
    Recall(id);
    if (const format::PendingLaunch* launch = work_.Find(id)) audit_.JudgeReplay(nodes, *launch);
  }
  for (const auto& result : held) std::visit([this](const auto& op) { AddResult(op); }, result);
}

void ProcessReplay::AddResult(const event::Kernel& kernel) {
  GpuOp& row = AddOp(kernel);
  row.kind = OpKind::kKernel;
  row.shape = {.grid = {kernel.grid_x, kernel.grid_y, kernel.grid_z},
               .block = {kernel.block_x, kernel.block_y, kernel.block_z},
               .registers = kernel.registers,
               .shared_bytes = kernel.shared_bytes,
               .local_bytes = kernel.local_bytes,
               .local_total_bytes = kernel.local_total_bytes};
  collectives_.Tie(kernel, row);
}

void ProcessReplay::AddResult(const event::Transfer& transfer) {
  GpuOp& row = AddOp(transfer);
  row.kind = transfer.kind;
  row.bytes = transfer.bytes;
  row.source = transfer.source;
  row.destination = transfer.destination;
  row.migration = transfer.launch == event::LaunchId::kNone && row.name != nullptr &&
                  row.name->text.starts_with("Migration ");
  if (transfer.kind == OpKind::kGraph) collectives_.Tie(transfer.launch, row);
}

void ProcessReplay::operator()(const event::ClockError& error) {
  RaiseClockError(context_.FindDevice(error.device).row,
                  Duration(static_cast<int64_t>(error.error_ns & format::kTimeMask)));
}

void ProcessReplay::operator()(const event::HostSample& sample) {
  constexpr uint64_t kLongestNs = uint64_t{1} << 40;  // So that a damaged one cannot wrap a time.
  context_.builder().Add(
      HostSample{.process = &process_,
                 .time = context_.Shifted(sample.time),
                 .length = Duration(static_cast<int64_t>(std::min(sample.length_ns, kLongestNs))),
                 .stack = context_.Resolve({.stack = sample.stack}).stack,
                 .holder_stack = context_.Resolve({.stack = sample.holder_stack}).stack,
                 .thread = sample.thread,
                 .holder = sample.holder,
                 .dropped = sample.dropped,
                 .state = sample.state,
                 .inherited = sample.inherited != 0});
}

void ProcessReplay::operator()(const event::Scratch& scratch) {
  Scratch row{
      .process = &process_,
      .device = context_.FindDevice(scratch.device).row,
      .start = context_.Shifted(scratch.start),
      .end = context_.Shifted(std::max(scratch.start, scratch.end)),
      .dispatch = scratch.dispatch != 0 ? std::optional(scratch.dispatch - 1) : std::nullopt,
      .bytes = scratch.bytes,
      .slots = scratch.slots,
      .stream = scratch.stream,
      .op = scratch.op,
      .use_once = (scratch.flags & event::Scratch::kUseOnce) != 0,
      .alternate = (scratch.flags & event::Scratch::kAlternate) != 0};
  Recall(scratch.launch);
  if (const format::PendingLaunch* cause = work_.Find(scratch.launch)) {
    row.gpu_op = context_.PromiseOpId(scratch.launch);
    row.kernel = context_.FindName(cause->launch.name);
    row.origin = context_.Resolve(cause->launch.origin);
  }
  context_.builder().Add(row);
}

void ProcessReplay::operator()(const event::Loss& loss) {
  uint64_t& total = loss_totals_[loss.kind];
  if (loss.total <= total) return;
  const uint64_t count = loss.total - total;
  total = loss.total;
  Loss*& row = loss_rows_[loss.kind];
  if (row == nullptr || context_.builder().allowance() == nullptr) {
    row = &context_.builder().catalog().losses.emplace_back(
        Loss{.process = &process_, .kind = loss.kind, .start = context_.Shifted(loss.start)});
  }
  row->count += count;
  sdk_.origins().NoteLoss(loss);
  row->end = context_.Shifted(loss.end);
  if (loss.kind == LossKind::kOpRingFull || loss.kind == LossKind::kDriverDropped) {
    Accumulate(dropped_results_, count);
    last_drop_ = std::max(last_drop_, loss.end);
  }
}

void ProcessReplay::operator()(const event::Omission& omission) {
  if (!follow_calls_) return;  // This reading saw it all begin.
  (*this)(event::Loss{
      .start = latest_, .end = latest_, .total = omission.count, .kind = omission.kind});
}

void ProcessReplay::operator()(const event::ProcessEnd& end) {
  if (process_.ending) return;
  process_.complete = end.ending == event::Ending::kExit || end.ending == event::Ending::kStopped;
  process_.ending = {.kind = end.ending};
  if (end.ending == event::Ending::kExit) process_.ending->code = end.code;
  if (end.time != Time()) process_.end = context_.Shifted(std::max(end.time, latest_));
  Finish();
}

void ProcessReplay::StopEarly() {
  ReleaseResults();
  operators_.Release();
  AddNotes(false);
  sdk_.LeaveUnread();
  for (const format::OpenCall& open : work_.TakeCalls()) AddCall(open, nullptr);
  reckoning_.Finish(false);
  collectives_.Finish(false);
  work_ = {};
  backlog_ = {};
  gaps_.Finish(context_.Shifted(latest_));
}

void ProcessReplay::AbandonScopes() {
  sdk_.AbandonZones();
  for (const format::OpenCall& open : work_.TakeCalls()) AddCall(open, nullptr);
}

void ProcessReplay::Finish() {
  ReleaseResults();
  operators_.Release();
  AddNotes(true);
  AbandonScopes();
  reckoning_.Finish(faulted_ || !process_.complete);
  backlog_.TakeAll([this](const format::PendingLaunch& pending) { GiveUp(pending); });
  for (const format::PendingLaunch& pending : work_.Launches()) GiveUp(pending);
  collectives_.Finish(true);
  work_ = {};
  gaps_.Finish(process_.end.value_or(context_.Shifted(latest_)));
  sdk_.Finish();
}

std::optional<Time> ProcessReplay::EarliestStart() const {
  std::optional<Time> earliest = work_.EarliestStart();
  for (const auto start : {reckoning_.EarliestStart(), sdk_.origins().EarliestStart()}) {
    if (start) earliest = std::min(earliest.value_or(*start), *start);
  }
  for (const auto& [stream, queue] : backlog_.queues()) {
    if (queue.HasOvertaken(queue.newest.launch)) continue;
    const Time start = std::max(queue.since, work_.QueuedUntil(queue.newest.launch));
    earliest = std::min(earliest.value_or(start), start);
  }
  const std::optional<Time> held = operators_.EarliestStart();
  return earliest ? std::min(context_.Shifted(*earliest), held.value_or(Time::max())) : held;
}

void ProcessReplay::ListAwaited(bool calls, std::vector<Awaited>& list) const {
  std::set<std::pair<event::DeviceId, event::StreamId>> streams;
  const auto add = [&](const format::PendingLaunch& pending, uint32_t progress) {
    const event::Launch& launch = pending.launch;
    const bool may_be_over = work_.IsOvertaken(launch) || launch.time <= last_drop_ ||
                             (launch.ops == event::Launch::kUncounted && pending.received > 0);
    if (!may_be_over && streams.emplace(launch.device, launch.stream).second) {
      list.emplace_back(static_cast<Id>(pending.tag), progress);
    }
  };
  const auto add_queue = [&](const Backlog::Queue& queue) {
    if (!queue.HasOvertaken(queue.newest.launch)) add(queue.newest, queue.taken);
  };
  const Backlog::Queues& queues = backlog_.queues();
  for (const format::PendingLaunch& pending : work_.Launches()) {
    const auto queue = queues.find({pending.launch.device, pending.launch.stream});
    if (queue != queues.end() && queue->second.newest.launch.time <= pending.launch.time) {
      add_queue(queue->second);
    }
    add(pending, pending.received);
  }
  for (const auto& [stream, queue] : queues) add_queue(queue);
  for (const Id call : reckoning_.Awaited()) list.emplace_back(call, 0);
  for (const format::OpenCall& open : calls ? work_.calls() : std::vector<format::OpenCall>()) {
    list.emplace_back(static_cast<Id>(open.tag), 0);
  }
}

void ProcessReplay::AddCall(const format::OpenCall& open, const event::CallEnd* end) {
  if (!context_.builder().wants_calls()) return;
  auto& row = context_.builder().Add<Call>();
  row.id = static_cast<Id>(open.tag);
  row.name = context_.FindName(open.call.call);
  row.process = &process_;
  row.start = context_.Shifted(open.call.time);
  row.thread = open.thread;
  row.stream = open.call.stream;
  row.origin = context_.Resolve(open.call.origin);
  row.event = open.call.event;
  if (end == nullptr) return;
  row.outcome = end->outcome;
  if (end->outcome == event::Outcome::kEarlier) return;
  row.end = context_.Shifted(std::max(end->time, open.call.time));
  row.status = end->status;
}

inline void ProcessReplay::NoteIfSample(const event::Op& op, const format::PendingLaunch& pending,
                                        Duration advance) {
  if (pending.launch.sample != 0) {
    gaps_.NoteSampled(pending.launch, context_.Shifted(op.start + advance),
                      context_.Shifted(op.end + advance));
  } else if (pending.launch.cohort != event::CohortId::kNone && op.end >= op.start) {
    reckoning_.AddResult(pending, op.start, op.end);
  }
}

GpuOp& ProcessReplay::AddOp(const event::Op& op) {
  Recall(op.launch);
  const format::PendingLaunch* pending = work_.Match(op);
  if (!backlog_.empty() && pending != nullptr && op.state != OpState::kUnfinished) [[unlikely]] {
    backlog_.NoteEnded(pending->launch);
  }
  if (pending == nullptr && op.launch != event::LaunchId::kNone && op.launch <= last_given_up_) {
    context_.overruns().Count(Limit::kLaunches);
  }
  ProcessContext::DeviceState& device = context_.FindDevice(op.device);
  const bool has_times = pending != nullptr && op.state == OpState::kDone;
  const bool false_start =
      has_times && TimeAudit::StartsTooEarly(op, *pending) && IsCudaOfOurs(process_, device.row);
  const bool set_aside =
      false_start ||
      (has_times && (audit_.WasOverwritten(op.launch) || audit_.IsTooLong(op, *pending)));
  if (has_times && !set_aside) NoteIfSample(op, *pending, device.advance);
  const bool own_origin = pending == nullptr || op.origin != event::Origin();
  const Origin origin = context_.Resolve(own_origin ? op.origin : pending->launch.origin);
  GpuOp& row = operators_.AddRow(origin, op);
  row.id = context_.TakeOpId(op.launch);
  row.name = context_.FindName(op.name);
  row.process = &process_;
  row.device = device.row;
  if (pending != nullptr) {
    row.call = static_cast<Id>(pending->tag);
    row.launched = context_.Shifted(pending->launch.time);
    row.thread = pending->thread;
    row.weight = std::max<uint32_t>(pending->launch.weight, 1);
    row.sample = pending->launch.sample;
    row.cohort = pending->launch.cohort;
  }
  row.origin = origin;
  row.stream = op.stream;
  row.graph = op.graph;
  row.node = op.node;
  row.state = op.state == OpState::kDone && op.end < op.start ? OpState::kUntimed : op.state;
  if (set_aside) [[unlikely]] {
    row.state = OpState::kUntimed;
    row.set_aside = true;
    ++(false_start ? false_starts_ : false_ends_);
  }
  if (!row.timed()) return row;

  // The driver's fit of its clock to ours can be off. Nothing starts before it is launched.
  if (pending != nullptr && op.start + device.advance < pending->launch.time) [[unlikely]] {
    const Duration error = pending->launch.time - op.start;
    RaiseClockError(device.row, error);
    if (process_.run->imported_from.empty()) device.advance = error;  // Others' times are kept.
  }
  row.start = context_.Shifted(op.start + device.advance);
  row.end = context_.Shifted(op.end + device.advance);
  return row;
}

void ProcessReplay::AddNotes(bool read_all) {
  context_.overruns().AddNotes(process_, context_.builder().catalog());
  NoteSetAside(
      std::exchange(false_starts_, 0), read_all,
      "CUPTI dated their start long before their launch; a few in a long run are usual, and "
      "if there are many, check for another profiler");
  NoteSetAside(std::exchange(false_ends_, 0), read_all,
               audit_.has_untimed_replays()
                   ? "graph replays that were not timed wrote over their ends; record again, or "
                     "with no --overhead and no pause"
                   : "they outlast a wait for their own stream; check for another profiler, or try "
                     "a newer driver");
}

void ProcessReplay::NoteSetAside(uint64_t count, bool read_all, std::string_view cause) {
  if (count == 0) return;
  std::string text = read_all ? "the times of " : "the times of at least ";
  text += Counted(count, "GPU operation");
  if (process_.pid) text += " of process " + std::to_string(*process_.pid);
  text += " cannot be true, and were set aside as untimed: ";
  text += cause;
  context_.builder().catalog().notes.push_back({.run = process_.run,
                                                .process = &process_,
                                                .text = std::move(text),
                                                .kind = event::NoteKind::kGap});
}

// Makes a row for a launch whose operations have not all reported back.
void ProcessReplay::GiveUp(const format::PendingLaunch& pending) {
  const event::Launch& launch = pending.launch;
  const bool uncounted = launch.ops == event::Launch::kUncounted;
  if (uncounted && (pending.received > 0 || pending.overtaken)) return;

  const uint64_t missing = uncounted ? 1 : launch.ops - pending.received;
  const uint64_t dropped = launch.time <= last_drop_ ? std::min(missing, dropped_results_) : 0;
  dropped_results_ -= dropped;
  const bool overtaken =
      pending.overtaken && (process_.complete || latest_ - launch.time > kReorderWindow);
  if (overtaken && missing > dropped) {
    if (never_reported_ == nullptr) {
      never_reported_ = &context_.builder().catalog().losses.emplace_back(
          Loss{.process = &process_,
               .kind = LossKind::kNeverReported,
               .start = context_.Shifted(launch.time)});
    }
    Accumulate(never_reported_->count, missing - dropped);
    never_reported_->end = context_.Shifted(launch.time);
  }
  AddUntimed(pending, overtaken || dropped == missing ? OpState::kLost : OpState::kUnfinished);
}

void ProcessReplay::AddUntimed(const format::PendingLaunch& pending, OpState state) {
  const Id id = context_.TakeOpId(pending.launch.id);
  GpuOp& row = context_.builder().Add(RowOfLaunch(context_, pending, state));
  row.id = id;
  collectives_.Tie(pending.launch.id, row);
}

}  // namespace gpurec::model
