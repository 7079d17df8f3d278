#include "model/process_replay.h"

#include <algorithm>

namespace gpurec::model {
namespace {

using event::LossKind;

// Results from two threads on one stream can arrive this far out of order.
constexpr auto kReorderWindow = std::chrono::seconds(1);

void RaiseClockError(Device* device, Duration error) {
  if (device != nullptr) device->clock_error = std::max(device->clock_error.value_or(error), error);
}

}  // namespace

void ProcessReplay::StartChunk(bool follow_calls, Time last_time) {
  follow_calls_ = follow_calls;
  latest_ = std::max(latest_, last_time);
}

void ProcessReplay::operator()(const event::Name& piece) {
  if (texts_.Add(piece)) names_.erase(piece.id);
}

void ProcessReplay::operator()(const event::ProcessStart& start) {
  birth_ = start.birth;
  process_.pid = start.pid;
  process_.parent_pid = start.parent_pid;
  process_.rank = event::ValueOf(start.rank);
  process_.command = texts_.Text(start.command);
  process_.start = start.time + shift_;
}

void ProcessReplay::operator()(const event::Device& device) {
  const auto index = static_cast<size_t>(device.id);
  if (index == 0 || index > event::Device::kMaxCount || FindDevice(device.id).row != nullptr)
    return;
  devices_.resize(std::max(devices_.size(), index + 1));
  devices_[index].row = &builder_.AddDevice({.host = process_.run->host,
                                             .api = device.api,
                                             .ordinal = device.ordinal,
                                             .uuid = texts_.Text(device.uuid),
                                             .name = texts_.Text(device.name),
                                             .memory_bytes = device.memory_bytes,
                                             .multiprocessors = device.multiprocessors});
}

void ProcessReplay::operator()(const event::Note& note) {
  if (texts_.Find(note.text) == nullptr || !notes_.insert(note.text).second) return;
  builder_.catalog().notes.push_back(
      {.run = process_.run, .process = &process_, .text = texts_.Text(note.text)});
}

template <class Event>
void ProcessReplay::Begin(const Event& event) {
  if (!follow_calls_) return;
  work_.Begin(thread_, event, static_cast<uint64_t>(builder_.NextCallId()));
  for (const format::OpenCall& open : work_.ShedCalls()) AddCall(open, nullptr);
  for (const format::PendingLaunch& pending : work_.ShedLaunches()) GiveUp(pending);
}

template void ProcessReplay::Begin(const event::Call&);
template void ProcessReplay::Begin(const event::Launch&);

void ProcessReplay::operator()(const event::CallEnd& end) {
  if (!follow_calls_) return;
  if (const std::optional<format::OpenCall> open = work_.End(thread_, end)) {
    AddCall(*open, end.outcome != event::Outcome::kEarlier ? &end : nullptr);
  }
}

void ProcessReplay::operator()(const event::Kernel& kernel) {
  GpuOp& row = AddOp(kernel);
  row.kind = OpKind::kKernel;
  row.shape = {.grid = {kernel.grid_x, kernel.grid_y, kernel.grid_z},
               .block = {kernel.block_x, kernel.block_y, kernel.block_z},
               .registers = kernel.registers,
               .shared_bytes = kernel.shared_bytes,
               .local_bytes = kernel.local_bytes,
               .local_total_bytes = kernel.local_total_bytes};
}

void ProcessReplay::operator()(const event::Transfer& transfer) {
  GpuOp& row = AddOp(transfer);
  row.kind = transfer.kind;
  row.bytes = transfer.bytes;
  row.source = transfer.source;
  row.destination = transfer.destination;
}

void ProcessReplay::operator()(const event::ClockError& error) {
  RaiseClockError(FindDevice(error.device).row,
                  Duration(static_cast<int64_t>(error.error_ns & format::kTimeMask)));
}

void ProcessReplay::operator()(const event::Loss& loss) {
  uint64_t& total = loss_totals_[loss.kind];
  if (loss.total <= total) return;
  const uint64_t count = loss.total - total;
  total = loss.total;
  builder_.catalog().losses.push_back({.process = &process_,
                                       .kind = loss.kind,
                                       .count = count,
                                       .start = loss.start + shift_,
                                       .end = loss.end + shift_});
  if (loss.kind == LossKind::kOpRingFull || loss.kind == LossKind::kDriverDropped) {
    Accumulate(dropped_results_, count);
    last_drop_ = std::max(last_drop_, loss.end);
  }
}

void ProcessReplay::operator()(const event::ProcessEnd& end) {
  if (process_.ending) return;
  process_.complete = end.ending == event::Ending::kExit;
  process_.ending = {.kind = end.ending};
  if (process_.complete) process_.ending->code = end.code;
  if (end.time != Time()) process_.end = std::max(end.time, latest_) + shift_;
  Finish();
}

void ProcessReplay::AbandonCalls() {
  for (const format::OpenCall& open : work_.TakeCalls()) AddCall(open, nullptr);
}

void ProcessReplay::Finish() {
  AbandonCalls();
  for (const format::PendingLaunch& pending : work_.Launches()) GiveUp(pending);
  work_ = {};
}

std::optional<Time> ProcessReplay::OldestLaunch() const {
  const std::optional<Time> oldest = work_.OldestLaunch();
  return oldest ? std::optional(*oldest + shift_) : std::nullopt;
}

void ProcessReplay::AddCall(const format::OpenCall& open, const event::CallEnd* end) {
  Call row{.id = static_cast<Id>(open.tag),
           .name = FindName(open.call.call),
           .process = &process_,
           .start = open.call.time + shift_,
           .thread = open.thread,
           .stream = open.call.stream};
  if (end != nullptr) {
    row.end = std::max(end->time, open.call.time) + shift_;
    row.status = end->status;
    row.outcome = end->outcome;
  }
  builder_.AddCall(row);
}

GpuOp& ProcessReplay::AddOp(const event::Op& op) {
  const format::PendingLaunch* pending = work_.Match(op);
  DeviceState& device = FindDevice(op.device);
  GpuOp& row = builder_.AddOp();
  row.name = FindName(op.name);
  row.process = &process_;
  row.device = device.row;
  row.call = pending != nullptr ? static_cast<Id>(pending->tag) : 0;
  row.stream = op.stream;
  row.graph = op.graph;
  row.node = op.node;
  row.state = op.state == OpState::kDone && op.end < op.start ? OpState::kUntimed : op.state;
  if (!row.timed()) return row;

  // The driver's fit of its clock to ours can be off. Nothing starts before it is launched.
  if (pending != nullptr && op.start + device.advance < pending->launch.time) [[unlikely]] {
    device.advance = pending->launch.time - op.start;
    RaiseClockError(device.row, device.advance);
  }
  row.start = op.start + device.advance + shift_;
  row.end = op.end + device.advance + shift_;
  return row;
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
      never_reported_ = &builder_.catalog().losses.emplace_back(Loss{
          .process = &process_, .kind = LossKind::kNeverReported, .start = launch.time + shift_});
    }
    Accumulate(never_reported_->count, missing - dropped);
    never_reported_->end = launch.time + shift_;
  }

  GpuOp& row = builder_.AddOp();
  row.name = FindName(launch.name);
  row.process = &process_;
  row.device = FindDevice(launch.device).row;
  row.call = static_cast<Id>(pending.tag);
  row.bytes = launch.bytes;
  row.stream = launch.stream;
  row.kind = launch.kind;
  row.state = overtaken || dropped == missing ? OpState::kLost : OpState::kUnfinished;
}

const Name* ProcessReplay::FindName(event::NameId id) {
  if (const auto found = names_.find(id); found != names_.end()) [[likely]]
    return found->second;
  const std::string* text = texts_.Find(id);
  if (text == nullptr) return nullptr;
  return names_[id] = builder_.catalog().names.Intern(*text);
}

ProcessReplay::DeviceState& ProcessReplay::FindDevice(event::DeviceId id) {
  const auto index = static_cast<size_t>(id);
  return devices_[index < devices_.size() ? index : 0];
}

}  // namespace gpurec::model
