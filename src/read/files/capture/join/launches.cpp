#include "read/files/capture/join/launches.h"

#include <algorithm>

#include "read/files/capture/join/join.h"

namespace gpurec::imports {
namespace {

using event::OpKind;
using event::OpState;

// No clock is this far out, so an operation that is further before a call is not that call's.
constexpr int64_t kMaxSkewNs = 1'000'000'000;
constexpr int64_t kUsualSkewNs = 100'000;

constexpr size_t kMaxCallsOfOneId = size_t{1} << 16;

constexpr Flaw kUntimed{Harm::kLeftOut,
                        "GPU operations have no valid time, and are kept as untimed"};
constexpr Flaw kSharedId{
    Harm::kLeftOut,
    "GPU operations are kept with no launch, since more than 65,536 calls have their id"};
constexpr Flaw kPlacedByOrder{
    Harm::kMended,
    "it merges processes that number their launches alike, so GPU operations were given to them by "
    "pid, by place in the file or by time"};
constexpr Flaw kOwnerInDoubt{
    Harm::kLeftOut,
    "it merges processes that number their launches alike, and cannot tell whose some GPU "
    "operations are; read each rank's own file, as these are kept with no launch or origin"};

void FitToCall(Dictionary& dictionary, const Record& call, Record& op) {
  const std::string_view name = dictionary[event::NameId{call.subject}];
  if (name == "hipExtModuleLaunchKernel" || name == "hipHccModuleLaunchKernel") {
    Shape shape = dictionary.shape(op.extra);
    shape.grid = BlocksOf(shape.grid, shape.block);
    op.extra = dictionary.ShapeNumber(shape);
  }
  // HIP reaches pinned memory with a kernel, which it reports as a copy within the device.
  const bool seems_inside = op.op == OpKind::kCopy && op.source == event::Memory::kDevice &&
                            op.destination == event::Memory::kDevice;
  if (seems_inside && call.source != call.destination) {
    op.source = call.source;
    op.destination = call.destination;
    op.subject =
        Number(dictionary.Name(op.source == event::Memory::kHost ? "Memcpy HtoD (Host -> Device)"
                                                                 : "Memcpy DtoH (Device -> Host)"));
  }
}

}  // namespace

void Launches::Take(const Record& record) {
  if (record.link != id_) Flush();
  id_ = record.link;
  if (record.kind == Kind::kCall) {
    TakeCall(record);
  } else if (record.kind == Kind::kSync) {
    Record sync = record;
    if (Record* call = CallOf(sync)) call->stream = sync.stream;
  } else if (record.op == OpKind::kGraph && id_ != 0 && whole_graphs_.size() < kMaxCallsOfOneId) {
    whole_graphs_.push_back(record);
  } else {
    TakeOp(record);
  }
}

void Launches::Finish() {
  Flush();
  overlong_.Finish();
  missing_.Finish(launches_);
}

void Launches::Flush() {
  for (Record& graph : whole_graphs_) {
    Record* call = CallOf(graph);
    const bool has_nodes =
        call != nullptr ? call->amount > 0 && call->op != OpKind::kGraph : has_nodes_with_no_call_;
    // One with no times stands for the nodes that did not report.
    if (!has_nodes || graph.state != OpState::kDone) AddOp(graph, call);
  }
  for (Record& call : calls_) {
    call.tie = UINT32_MAX;
    if (in_doubt_ && call.amount == 0) {
      AddCall(call);
    } else {
      missing_.Pass(call);
    }
  }
  calls_.clear();
  whole_graphs_.clear();
  unheld_from_.reset();
  shared_ = in_doubt_ = has_nodes_with_no_call_ = false;
}

void Launches::TakeCall(Record call) {
  if (!timebase_.Holds(call.start) || (call.end == 0 && timebase_.IsFalseZero(call))) {
    capture_.remarks.Count(kNoStart);
    return;
  }
  call.link = 0;
  missing_.NoteCall(call);
  // A runtime's call may share its id with the driver's call that it makes.
  const bool nested =
      !calls_.empty() && call.thread == calls_.back().thread && call.start < calls_.back().end;
  if (id_ == 0 || nested || calls_.size() == kMaxCallsOfOneId) {
    if (id_ != 0 && !nested && !unheld_from_) unheld_from_ = call.start;
    AddCall(call);
  } else {
    shared_ |= !calls_.empty() && ProcessOf(call) != ProcessOf(calls_.front());
    calls_.push_back(call);
  }
}

void Launches::AddCall(Record call) {
  call.tie = UINT32_MAX;  // Inside any zone of the same length.
  capture_.by_time.Add({TimeKey(call), call});
}

void Launches::TakeOp(Record op) {
  Record* call = CallOf(op);
  has_nodes_with_no_call_ |= call == nullptr;
  AddOp(op, call);
}

void Launches::AddOp(Record op, Record* call) {
  if (op.state == OpState::kDone && !HasValidTimes(op, call)) {
    op.state = OpState::kUntimed;
    capture_.remarks.Count(kUntimed);
  }
  if (MayFollowUnheld(op.start)) capture_.remarks.Count(kSharedId);
  const bool timed = op.state == OpState::kDone;
  if (timed && op.op == OpKind::kGraph && capture_.whole_graph_flaw != nullptr)
    capture_.remarks.Count(*capture_.whole_graph_flaw);
  if (call != nullptr && timed && call->start - op.start > kMaxSkewNs) {
    call = nullptr;
    in_doubt_ = true;
  }

  Keyed::Key key = timed ? TimeKey(op) : kAtTheStart;
  op.link = 0;
  op.tie = 0;
  if (call != nullptr) {
    if (call->amount++ == 0) {
      call->link = ++launches_;
      call->stream = op.stream;
      call->device = op.device;
      call->op = op.op;
    }
    if (capture_.work_is_as_called) FitToCall(capture_.dictionary, *call, op);
    op.link = call->link;
    op.thread = call->thread;
    if (timed) longest_delay_ = std::max(longest_delay_, call->start - op.start);
    key = {std::max(key.major, call->start), INT64_MAX};
  }
  missing_.NoteWork(op, call, id_ != 0);
  if (timed && RunsInOrder(op, call)) {
    overlong_.Pass({key, op}, id_);
  } else {
    capture_.by_time.Add({key, op});
  }
}

// Gives `work` a thread of its process, where the file tells that and has no call for it.
Record* Launches::CallOf(Record& work) {
  const ThreadId labelled = owners_.ByLabel(work);
  if (work.thread == ThreadId::kUnknown) work.thread = labelled;
  const bool in_a_part = work.track != 0 && owners_.has_parts();
  if (!shared_ && !in_a_part && labelled == ThreadId::kUnknown) {
    if (calls_.empty() && work.thread == ThreadId::kUnknown)
      work.thread = owners_.ByPlace(work, calls_);
    return CallBefore(work.start);
  }
  // Past this, the search through them for each operation would take too long.
  const bool can_search = calls_.size() <= Capture::kMaxProcesses;
  if (work.thread == ThreadId::kUnknown && can_search) {
    work.thread = owners_.ByPlace(work, calls_);
    if (shared_ && work.kind == Kind::kOp) {
      if (work.thread == ThreadId::kUnknown) work.thread = OnlyOwnerInTime(work);
      if (work.thread != ThreadId::kUnknown) capture_.remarks.Count(kPlacedByOrder);
    }
    capture_.rank.reset();  // It is only that of the first file.
  }
  if (calls_.empty()) return nullptr;
  if (work.thread != ThreadId::kUnknown && can_search)
    return CallBefore(work.start, ProcessOf(work));
  if (work.kind == Kind::kOp) {
    in_doubt_ = true;
    capture_.remarks.Count(kOwnerInDoubt);
  }
  return nullptr;
}

// Ids repeat where files were put together.
Record* Launches::CallBefore(Stamp time) {
  if (calls_.empty() || MayFollowUnheld(time)) return nullptr;
  return &*std::prev(
      std::ranges::upper_bound(calls_.begin() + 1, calls_.end(), time, {}, &Record::start));
}

Record* Launches::CallBefore(Stamp time, ProcessId process) {
  Record* latest = nullptr;
  for (Record& call : calls_) {
    if (ProcessOf(call) == process && (latest == nullptr || call.start <= time)) latest = &call;
  }
  return latest;
}

// Of the one process that had made a launch with this id by then, and still waits for its work.
ThreadId Launches::OnlyOwnerInTime(const Record& op) {
  if (!timebase_.Holds(op.start)) return ThreadId::kUnknown;
  const Record* only = nullptr;
  for (const Record& call : calls_) {
    const CallRole role = roles_.Of(call);
    const bool waits =
        role == CallRole::kReplay ||
        (call.amount == 0 && (role == CallRole::kLaunch || role == CallRole::kTransfer));
    if (!waits || call.start - op.start > kUsualSkewNs) continue;
    if (only != nullptr && ProcessOf(*only) != ProcessOf(call)) return ThreadId::kUnknown;
    only = &call;
  }
  return only != nullptr ? only->thread : ThreadId::kUnknown;
}

// Profilers write zero for a time that they could not get, also where their clock starts at zero.
bool Launches::HasValidTimes(const Record& op, const Record* call) const {
  if (!timebase_.Holds(op.start) || !timebase_.Holds(op.end) || op.end < op.start) return false;
  if (op.start != 0) return true;
  return op.end != 0 &&
         (call != nullptr ? call->start <= kUsualSkewNs : !timebase_.IsFalseZero(op));
}

// Stream 0 is HIP's default, and otherwise stands for any that the file does not name. ROCm's
// copies run on engines of their own, and a queue of OpenCL's may keep no order.
bool Launches::RunsInOrder(const Record& op, const Record* call) const {
  const std::string_view name =
      call != nullptr ? capture_.dictionary[event::NameId{call->subject}] : "";
  if (name.starts_with("clEnqueue") || (call == nullptr && in_doubt_)) return false;
  if (capture_.api == event::Api::kHsa && op.op != OpKind::kKernel) return false;
  return op.stream != event::StreamId::kNone || name.starts_with("hip");
}

}  // namespace gpurec::imports
