#include "record/sources/cuda/cupti/activity.h"

#include <algorithm>
#include <array>

namespace gpurec::cuda {
namespace {

using event::Memory;
using event::OpState;

// Every launch asks us for a buffer. After this many rounds of launches that did not, we are out.
constexpr int kSilentRoundsOfTakeover = 3;

// CUPTI completes records in launch order, so one that never ends holds back all later ones. That
// is a stuck kernel, or a graph node that was changed in flight. After this many rounds of launches
// with no result, ten seconds or more, we give up the times of what is running to get the rest.
constexpr int kBlockedRoundsOfStall = 200;

// Sooner, after two seconds, if what is held back is known to have finished.
constexpr int kOverdueRoundsOfStall = 40;

constexpr uint64_t kTolerableLeak = 50'000'000;

Memory MemoryOf(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: return Memory::kPageable;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED: return Memory::kPinned;
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY: return Memory::kDevice;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC: return Memory::kManaged;
    default: return Memory::kUnknown;
  }
}

const char* CopyName(unsigned kind) {
  static constexpr std::array kByKind{"Memcpy",      "Memcpy HtoD", "Memcpy DtoH", "Memcpy HtoA",
                                      "Memcpy AtoH", "Memcpy AtoA", "Memcpy AtoD", "Memcpy DtoA",
                                      "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP"};
  static_assert(kByKind.size() == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP + 1);
  return kByKind[kind < kByKind.size() ? kind : 0];
}

}  // namespace

void Activity::Harvest() {
  const uint64_t launched = launches_.TakeLaunched();
  due_ += static_cast<int64_t>(launched);
  if (launches_.blind()) {
    // Only CUPTI's own request for a buffer says that it is ours again.
    if (std::ranges::all_of(buffers_.Survey(), &Buffers::Loan::overdue)) {
      LoseWhatIsDue();
      return;
    }
    launches_.SetBlind(false);
    silent_rounds_ = 0;
  }
  cupti_.flush(0);
  const Loans loans = ReadBuffers(Pass::kReturned);
  // CUPTI may have handed an old loan to the tool that took over, unless it still writes into it.
  const bool heard =
      loans == Loans::kNew || (loans == Loans::kOnlyOld && !cupti_.HasBuffersPerThread());
  if (heard) silent_rounds_ = 0;
  if (!heard && launched > 0 && ++silent_rounds_ == kSilentRoundsOfTakeover) {
    NoteTakeover();
  } else if (loans != Loans::kNone &&
             (IsOverdue() || (launched > 0 && ++blocked_rounds_ == kBlockedRoundsOfStall))) {
    Force(Pass::kUnblock);
  }
  if (launches_.TakeFault()) TakeTheRest();
}

// Whether work that the program has seen finish has been held back for too long.
bool Activity::IsOverdue() {
  const uint32_t finished = launches_.finished();
  overdue_rounds_ = finished > latest_read_ ? overdue_rounds_ + 1 : 0;
  if (overdue_rounds_ < kOverdueRoundsOfStall) return false;
  latest_read_ = finished;
  return true;
}

void Activity::HarvestAtExit() {
  Harvest();
  if (launches_.blind()) return;
  TakeTheRest();
  if (silent_rounds_ > 0 && !ever_lent_) NoteTakeover();
}

void Activity::Restart() {
  launches_.SetBlind(false);
  launches_.TakeLaunched();
  due_ = 0;
  latest_read_ = std::max(latest_read_, launches_.finished());
  silent_rounds_ = blocked_rounds_ = overdue_rounds_ = 0;
}

void Activity::TakeTheRest() {
  Force(Pass::kExit);
  ReportLeftovers();
}

// A forced flush hands over every buffer, so one that does not come back has gone to another tool.
void Activity::Force(Pass pass) {
  const uint64_t round = buffers_.round();
  cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  ReadBuffers(pass);
  blocked_rounds_ = 0;
  if (round > 0 && !buffers_.IsDoneWith(round - 1)) NoteTakeover();
}

Activity::Loans Activity::ReadBuffers(Pass returned) {
  const std::vector<Buffers::Loan> loans = buffers_.Survey();
  for (const Buffers::Loan& loan : loans) {
    if (loan.filled) {
      ReadBuffer(*loan.buffer, *loan.filled, returned);
      buffers_.Recycle(loan);
    } else if (loan.overdue) {
      // Or a stuck kernel would keep the times of all that ended before it from the trace.
      ReadBuffer(*loan.buffer, Buffers::kBufferBytes, Pass::kPeek);
    }
  }
  size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped > 0) {
    recorder_.Lose(event::LossKind::kDriverDropped, dropped);
    due_ -= static_cast<int64_t>(dropped);
  }
  ever_lent_ |= !loans.empty();
  if (dropped > 0 || !std::ranges::all_of(loans, &Buffers::Loan::overdue)) return Loans::kNew;
  return loans.empty() ? Loans::kNone : Loans::kOnlyOld;
}

void Activity::ReadBuffer(Buffers::Buffer& buffer, size_t size, Pass pass) {
  CUpti_Activity* record = buffer.read;
  while (cupti_.next_record(buffer.memory.bytes().data(), size, &record) == CUPTI_SUCCESS &&
         ReadRecord(*record, pass)) {
    buffer.read = record;
    blocked_rounds_ = overdue_rounds_ = 0;
  }
}

// False to leave the record for later.
bool Activity::ReadRecord(const CUpti_Activity& record, Pass pass) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const KernelRecord&>(record);
      if (!Report(kernel, pass)) return false;
      WatchLeak(kernel.graphId != 0);
      return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return Report(reinterpret_cast<const CopyRecord&>(record), pass);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return Report(reinterpret_cast<const PeerCopyRecord&>(record), pass);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return Report(reinterpret_cast<const FillRecord&>(record), pass);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return ReportMigration(reinterpret_cast<const MigrationRecord&>(record), pass);
    default: return pass != Pass::kPeek;  // Another user of CUPTI asked for it.
  }
}

bool Activity::CanBeTrue(Time start, Time end) const {
  return start > Time() && end >= start && end <= recorder_.clock().Now() + std::chrono::seconds(1);
}

template <class Record>
bool Activity::Report(const Record& record, Pass pass) {
  const Time start = TimeFromNs(static_cast<int64_t>(record.start));
  const Time end = TimeFromNs(static_cast<int64_t>(record.end));
  const bool timed = CanBeTrue(start, end);
  if (!timed && pass == Pass::kPeek) return false;
  latest_read_ = std::max(latest_read_, record.correlationId);
  if (launches_.IsDropped(record.correlationId)) return true;
  --due_;
  if (!timed && pass == Pass::kUnblock) return true;

  auto op = Describe(record);
  op.state = OpState::kUntimed;
  if (timed && !launches_.IsSpoilt(record.correlationId)) {
    op.start = start;
    op.end = end;
    op.state = OpState::kDone;
  }
  op.launch = event::MakeLaunchId(event::Api::kCuda, record.correlationId);
  op.device = devices_.Find(record.deviceId);
  op.stream = event::StreamId{record.streamId};
  op.graph = record.graphId;
  op.node = static_cast<uint32_t>(record.graphNodeId);
  if (op.graph != 0) op.origin = graphs_.OriginOf(record.graphNodeId, record.correlationId);
  if (pass == Pass::kExit && !timed) {
    leftovers_.emplace_back(op);
    return true;
  }
  if (pass == Pass::kExit) latest_[op.stream] = std::max(latest_[op.stream], op.launch);
  recorder_.Report(op);
  return true;
}

// The driver moves managed memory when a page is touched, so there is no launch and no stream.
bool Activity::ReportMigration(const MigrationRecord& record, Pass pass) {
  event::Transfer move{.bytes = record.value,
                       .kind = event::OpKind::kCopy,
                       .source = Memory::kDevice,
                       .destination = Memory::kDevice};
  move.start = TimeFromNs(static_cast<int64_t>(record.start));
  move.end = TimeFromNs(static_cast<int64_t>(record.end));
  if (!CanBeTrue(move.start, move.end)) return pass != Pass::kPeek;
  const char* name = "Migration DtoD";
  switch (record.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      name = "Migration HtoD";
      move.source = Memory::kHost;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      name = "Migration DtoH";
      move.destination = Memory::kHost;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD: break;
    default: return true;
  }
  move.name = names_.Intern(recorder_, name);
  move.device = devices_.Find(move.destination == Memory::kHost ? record.srcId : record.dstId);
  move.state = OpState::kDone;
  if (recorder_.Admits()) recorder_.Report(move);
  return true;
}

// Work is over if later work on its stream is.
void Activity::ReportLeftovers() {
  for (sources::Result& result : leftovers_) {
    event::Op& op = sources::OpOf(result);
    if (latest_[op.stream] <= op.launch) op.state = OpState::kUnfinished;
    sources::Report(recorder_, result);
  }
  leftovers_.clear();
}

event::Kernel Activity::Describe(const KernelRecord& record) {
  const auto count = [](int32_t value) { return static_cast<uint32_t>(value); };
  event::Kernel kernel{.local_total_bytes = record.localMemoryTotal_v2,
                       .grid_x = count(record.gridX),
                       .grid_y = count(record.gridY),
                       .grid_z = count(record.gridZ),
                       .block_x = count(record.blockX),
                       .block_y = count(record.blockY),
                       .block_z = count(record.blockZ),
                       .registers = record.registersPerThread,
                       .shared_bytes = event::ToMaybe(count(record.staticSharedMemory) +
                                                      count(record.dynamicSharedMemory)),
                       .local_bytes = event::ToMaybe(uint64_t{record.localMemoryPerThread})};
  kernel.name = names_.Intern(recorder_, record.name);
  return kernel;
}

event::Transfer Activity::Describe(const FillRecord& record) {
  event::Transfer fill{.bytes = record.bytes,
                       .kind = event::OpKind::kFill,
                       .destination = MemoryOf(record.memoryKind)};
  fill.name = names_.Intern(recorder_, "Memset");
  return fill;
}

template <class Copy>
event::Transfer Activity::Describe(const Copy& record) {
  event::Transfer copy{.bytes = record.bytes,
                       .kind = event::OpKind::kCopy,
                       .source = MemoryOf(record.srcKind),
                       .destination = MemoryOf(record.dstKind)};
  copy.name = names_.Intern(recorder_, CopyName(record.copyKind));
  return copy;
}

// CUPTI leaks for each kernel that it records, whether or not the trace keeps it.
void Activity::WatchLeak(bool in_graph) {
  if (in_graph) kernels_after_graph_ = kernels_after_graph_.value_or(0);
  if (in_graph || !kernels_after_graph_) return;
  if (++*kernels_after_graph_ != kTolerableLeak / Cupti::kLeakedBytes) return;
  if (!cupti_.LeaksAfterGraphs()) return;
  recorder_.Advise(
      "in a program with graphs, this CUPTI leaks 32 bytes of host memory for each kernel outside "
      "them, and that has passed 50 MB; for long runs, install CUPTI 13.4 or later (pip install -U "
      "nvidia-cuda-cupti)");
}

void Activity::NoteTakeover() {
  launches_.SetBlind(true);
  recorder_.Note(
      "another profiler in the program took over CUPTI's records, so later GPU work has no times; "
      "run one profiler at a time");
  LoseWhatIsDue();
}

void Activity::LoseWhatIsDue() {
  if (due_ > 0) recorder_.Lose(event::LossKind::kDriverDropped, static_cast<uint64_t>(due_));
  due_ = 0;
}

}  // namespace gpurec::cuda
