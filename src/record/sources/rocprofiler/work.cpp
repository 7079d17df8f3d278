#include "record/sources/rocprofiler/work.h"

#include <algorithm>
#include <utility>

namespace gpurec::rocprofiler {
namespace {

using event::OpKind;
using event::OpState;
using sources::DeviceNs;

// HSA counts a grid in work-items, and its last group may be short.
uint32_t Blocks(uint32_t items, uint32_t block) {
  return block == 0 ? 0 : static_cast<uint32_t>((uint64_t{items} + block - 1) / block);
}

event::Memory DeviceIf(bool device) {
  return device ? event::Memory::kDevice : event::Memory::kHost;
}

}  // namespace

event::NameId NameOfCopy(recorder::Recorder& recorder, event::Memory from, event::Memory to) {
  using event::Memory;
  if (from == Memory::kUnknown || to == Memory::kUnknown) return recorder.Intern("Memcpy");
  const auto letter = [](Memory memory) {
    return memory == Memory::kDevice || memory == Memory::kManaged ? 'D' : 'H';
  };
  return recorder.Intern(std::string("Memcpy ") + letter(from) + "to" + letter(to));
}

void Work::Expect(const Order& order) {
  const std::scoped_lock lock(mutex_);
  const auto entry = pending_.try_emplace(pending_.end(), order.serial);
  Pending& pending = entry->second;
  pending.order = order;
  bool over = false;
  for (const Piece& piece : std::exchange(pending.early, {})) over = Add(pending, piece);
  if (over) pending_.erase(entry);
  if (pending_.size() > kMaxPending) pending_.erase(pending_.begin());
}

void Work::OnRecords(std::span<rocprofiler_record_header_t*> records, uint64_t dropped) {
  const std::scoped_lock lock(mutex_);
  if (dropped > dropped_)
    recorder_.Lose(event::LossKind::kDriverDropped, dropped - std::exchange(dropped_, dropped));

  rocprofiler_timestamp_t now = 0;
  const Time before = recorder_.clock().Now();
  sdk_.get_time(&now);
  clock_.Observe(DeviceNs{now}, before, recorder_.clock().Now());
  error_ = clock_.Error(DeviceNs{now});

  std::vector<Piece> pieces;
  for (const rocprofiler_record_header_t* header : records) {
    if (header->category != ROCPROFILER_BUFFER_CATEGORY_TRACING) continue;
    const bool is_copy = header->kind == ROCPROFILER_BUFFER_TRACING_MEMORY_COPY;
    if (is_copy) --copies_;
    const Piece piece = Read(*static_cast<const Record*>(header->payload), is_copy);
    if (piece.serial != 0) pieces.push_back(piece);
  }
  // ROCr handles the signals that have fired in no particular order.
  std::ranges::sort(pieces, {}, &Piece::start);
  for (const Piece& piece : pieces) {
    Pending& pending = pending_[piece.serial];
    if (pending.order.pieces == 0) {
      pending.early.push_back(piece);
    } else if (Add(pending, piece)) {
      pending_.erase(piece.serial);
    }
  }
}

bool Work::IsIdle() {
  const std::scoped_lock lock(mutex_);
  return pending_.empty() && !HasCopies();
}

// A copy's record is that of a dispatch up to its end time. The headers that can be had without
// ROCm do not declare the rest, so that is not read.
Work::Piece Work::Read(const Record& record, bool is_copy) const {
  Piece piece{
      .serial = record.correlation_id.external.value >> Order::kPieceBits,
      .number = static_cast<uint32_t>(record.correlation_id.external.value & Order::kMaxPieces),
      .start = clock_.ToHost(DeviceNs{record.start_timestamp}),
      .end = clock_.ToHost(DeviceNs{record.end_timestamp}),
      // rocprofiler-sdk moves times that the GPU never wrote to the launch, with no length.
      .timed = record.start_timestamp != 0 && record.end_timestamp > record.start_timestamp};
  if (is_copy) {
    std::memcpy(&piece.direction, &record.operation, sizeof(piece.direction));
  } else {
    piece.dispatch = record.dispatch_info;
  }
  return piece;
}

// True for the last.
bool Work::Add(Pending& pending, const Piece& piece) {
  event::Transfer& whole = pending.order.op;
  const bool first = pending.received == 0;
  const bool last = ++pending.received >= pending.order.pieces;
  if (!pending.order.wanted) return last;
  if (whole.kind != OpKind::kCopy && whole.kind != OpKind::kFill) {
    ReportAlone(pending.order, piece);
    return last;
  }
  const bool timed = piece.timed && (first || whole.state == OpState::kDone);
  whole.state = timed ? OpState::kDone : OpState::kUntimed;
  whole.start = first ? piece.start : std::min(whole.start, piece.start);
  whole.end = first ? piece.end : std::max(whole.end, piece.end);
  if (last) {
    StateError(whole);
    recorder_.Report(whole);
  }
  return last;
}

void Work::ReportAlone(const Order& order, const Piece& piece) {
  event::Op op = order.op;
  op.start = piece.start;
  op.end = piece.end;
  op.state = piece.timed ? OpState::kDone : OpState::kUntimed;
  if (order.op.kind == OpKind::kGraph) op.node = piece.number;
  // HIP's own preparations come ahead of the kernel that was asked for.
  if (order.op.kind == OpKind::kKernel && piece.number != order.last_kernel) op.launch = {};
  if (op.launch != event::LaunchId::kNone) op.origin = {};
  if (piece.direction == ROCPROFILER_MEMORY_COPY_NONE) {
    ReportKernel(order, op, piece);
    return;
  }
  const bool within = piece.direction == ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE;
  event::Transfer copy{op};
  copy.kind = OpKind::kCopy;
  copy.source = DeviceIf(within || piece.direction == ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST);
  copy.destination = DeviceIf(within || piece.direction == ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE);
  copy.name = NameOfCopy(recorder_, copy.source, copy.destination);
  StateError(copy);
  recorder_.Report(copy);
}

void Work::ReportKernel(const Order& order, const event::Op& op, const Piece& piece) {
  const rocprofiler_kernel_dispatch_info_t& info = piece.dispatch;
  const rocprofiler_dim3_t& block = info.workgroup_size;
  event::Kernel kernel{op};
  kernel.device = places_.DeviceOf(info.agent_id);
  if (kernel.stream == event::StreamId::kNone) kernel.stream = places_.StreamOf(info.queue_id);
  kernel.grid_x = Blocks(info.grid_size.x, block.x);
  kernel.grid_y = Blocks(info.grid_size.y, block.y);
  kernel.grid_z = Blocks(info.grid_size.z, block.z);
  kernel.block_x = block.x;
  kernel.block_y = block.y;
  kernel.block_z = block.z;
  kernel.shared_bytes = event::ToMaybe(info.group_segment_size);
  kernel.local_bytes = event::ToMaybe(info.private_segment_size);
  kernels_.Describe(info.kernel_id, kernel);
  if (info.private_segment_size > 0) scratch_.BeforeResult(info.queue_id, order.launched, kernel);
  StateError(kernel);
  recorder_.Report(kernel);
}

// A reader keeps the greatest.
void Work::StateError(const event::Op& op) {
  Duration& stated = stated_[op.device];
  if (error_ <= stated || op.state != OpState::kDone) return;
  stated = error_ + (error_ / 8);
  recorder_.Report(event::ClockError{
      .time = op.end, .error_ns = static_cast<uint64_t>(stated.count()), .device = op.device});
}

}  // namespace gpurec::rocprofiler
