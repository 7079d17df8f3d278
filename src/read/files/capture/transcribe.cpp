#include "read/files/capture/transcribe.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <queue>

#include "base/quantity.h"
#include "read/files/capture/collectives.h"
#include "read/files/capture/forward_stacks.h"
#include "read/files/capture/join/join.h"
#include "read/files/capture/join/scratch_blocks.h"
#include "read/files/capture/process_writer.h"
#include "read/files/capture/scopes.h"

namespace gpurec::imports {
namespace {

using event::NameId;
using event::OpKind;
using event::SiteId;

constexpr uint64_t kRecordsPerChunk = 16384;

// A chunk has a fixed cost, so the more processes take turns, the longer their records wait.
constexpr uint64_t kFewRecords = 2048;
constexpr uint64_t kMostWaiting = uint64_t{1} << 20;

// No process's chunks may lag another's by more than readers allow a collector.
constexpr int64_t kMaxLagNs = 1'000'000'000;

constexpr Flaw kNoEnd{Harm::kLeftOut,
                      "zones and calls have no valid end, and are kept as unfinished"};
constexpr Flaw kTooDeep{
    Harm::kLeftOut, "zones and frames past 1,000 open on a thread are not in the origins of work"};

class Transcriber {
 public:
  Transcriber(Capture& capture, const Timebase& timebase, Duration delay, Imported& out)
      : capture_(capture),
        dictionary_(capture.dictionary),
        timebase_(timebase),
        delay_(delay),
        out_(out) {
    now_ = flushed_ = timebase.earliest();
    WriteRunStart();
  }

  void Take(Stamp at, Record record);
  void Finish();

 private:
  struct Process {
    ProcessWriter writer;
    CollectiveCounter collectives;
    uint64_t zones = 0;
    uint64_t waiting = 0;  // Records that are in no chunk yet.
    Stamp last = 0;
    ForwardStacks forward_stacks;
    ScratchBlocks scratch;
    ThreadId main_thread{};
    bool unflushed = false;

    void Flush() {
      writer.Flush();
      waiting = 0;
    }
  };

  struct Thread {
    Process* process = nullptr;
    uint32_t tid = 0;
    Scopes scopes;
    event::PathId forward{};  // The stack that made the last node that it ran.
    std::vector<Stamp> ends;  // Of the zones that it has begun in the trace, outermost first.

    bool Nests(Stamp end) const {
      return ends.empty() || (end <= ends.back() && ends.size() < Scopes::kMaxDepth);
    }
  };

  using End = std::pair<Stamp, ThreadId>;

  ProcessWriter::Store Store() {
    return [this](const format::Chunk& chunk) {
      out_.pieces.push_back(
          {chunk.header, out_.payloads->Append(chunk.payload), timebase_(flushed_) - delay_});
    };
  }

  void WriteRunStart();
  void WriteNotes();
  Process& ProcessOf(ProcessId id);
  Thread& Select(ThreadId id);
  void EndZonesUpTo(Stamp time);
  void Flush();

  void Write(const Record& record, Thread& thread);
  void JoinPasses(const Record& zone, Thread& thread);
  bool RunsBackward(const Thread& thread) const;
  void WriteZone(const Record& record, Thread& thread);
  void WriteCall(const Record& record, Thread& thread);
  void WriteOp(const Record& record, Process& process);
  void WriteScratch(const Record& record, Process& process);

  event::Origin OriginOn(Thread& thread);

  Capture& capture_;
  Dictionary& dictionary_;
  const Timebase& timebase_;
  Duration delay_;
  Imported& out_;
  ProcessWriter run_{capture_, format::kRunItself, Store()};
  std::map<ProcessId, Process> processes_;
  std::vector<Process*> unflushed_;
  std::deque<Thread> threads_;  // By id.
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  std::unordered_map<uint64_t, uint64_t> replayed_ops_;  // Still to come, by the launch of a graph.
  Stamp now_ = 0;
  Stamp flushed_ = 0;
  uint64_t records_ = 0;  // Since `flushed_`.
};

void Transcriber::WriteRunStart() {
  const auto name = [this](std::string_view text) {
    return run_.Use(dictionary_.Name(text, Dictionary::Worth::kNote));
  };
  run_.Add(event::RunStart{.time = timebase_(now_),
                           .id = out_.id,
                           .host = name(capture_.host),
                           .command = name(capture_.command),
                           .version = name(GPUREC_VERSION),
                           .imported_from = name(capture_.format)});
  if (const auto unix_ns = timebase_.UnixNs(now_))
    run_.Add(event::WallClock{timebase_(now_), *unix_ns});
  run_.Flush();
}

void Transcriber::Take(Stamp at, Record record) {
  if (at != kBeforeAll && !timebase_.Holds(at)) {
    capture_.remarks.Count(kNoStart);
    return;
  }
  now_ = std::max(now_, at);
  EndZonesUpTo(now_);
  const uint64_t due = std::clamp(kFewRecords * unflushed_.size(), kRecordsPerChunk, kMostWaiting);
  if (++records_ >= due || (processes_.size() > 1 && now_ - flushed_ > kMaxLagNs)) Flush();

  const bool lasts = record.kind <= Kind::kCall || record.kind == Kind::kScratch;
  if (lasts && (!timebase_.Holds(record.end) || record.end < record.start)) {
    record.end = kNever;
    if (record.kind != Kind::kFrame) capture_.remarks.Count(kNoEnd);
  }
  if (record.thread == ThreadId::kUnknown) record.thread = capture_.MainThread();
  Thread& thread = Select(record.thread);
  if (++thread.process->waiting > kRecordsPerChunk) thread.process->Flush();
  const bool has_end = lasts ? record.end != kNever
                             : record.kind == Kind::kOp && record.state == event::OpState::kDone;
  thread.process->last = std::max({thread.process->last, now_, has_end ? record.end : now_});
  Write(record, thread);
}

void Transcriber::Write(const Record& record, Thread& thread) {
  ProcessWriter& writer = thread.process->writer;
  const Time time = timebase_(now_);
  const SiteId site{record.subject};
  const event::PoolId pool{record.subject};
  switch (record.kind) {
    case Kind::kZone:
    case Kind::kRange: WriteZone(record, thread); break;
    case Kind::kFrame:
      if (!thread.scopes.Enter(record, {})) capture_.remarks.Count(kTooDeep);
      break;
    case Kind::kCall: WriteCall(record, thread); break;
    case Kind::kOp: WriteOp(record, *thread.process); break;
    case Kind::kCollective: {
      event::Collective collective = thread.process->collectives.Next(record.extra);
      collective.time = time;
      collective.stage = event::Collective::Stage::kLaunching;
      writer.Add(collective);
      break;
    }
    case Kind::kGpuZone: {
      const event::ZoneId id{++thread.process->zones};
      writer.Add(event::GpuZoneBegin{.id = id, .site = writer.Use(site), .stream = record.stream});
      if (record.end == kNever) break;
      writer.Add(event::GpuZoneEnd{time, timebase_(record.end), id, event::OpState::kDone});
      break;
    }
    case Kind::kMark:
      writer.Add(event::Mark{time, writer.Use(site), event::MarkKind::kMark});
      break;
    case Kind::kStep:
      writer.Add(event::Mark{time, writer.Use(site), event::MarkKind::kStep});
      break;
    case Kind::kCounter:
      writer.Add(event::CounterValue{time, std::bit_cast<double>(record.amount), writer.Use(site)});
      break;
    case Kind::kAlloc:
      writer.Add(event::Alloc{.time = time,
                              .id = event::AllocationId{record.link},
                              .address = static_cast<uint64_t>(record.end),
                              .bytes = record.amount,
                              .pool = writer.Use(pool),
                              .origin = OriginOn(thread)});
      break;
    case Kind::kFree: writer.Add(event::Free{time, event::AllocationId{record.link}}); break;
    case Kind::kAllocFailure:
      writer.Add(event::AllocFailure{time, record.amount, writer.Use(pool), OriginOn(thread)});
      break;
    case Kind::kScratch: WriteScratch(record, *thread.process); break;
    case Kind::kSync:
    case Kind::kEnd: break;  // Join has used them up.
  }
}

void Transcriber::WriteZone(const Record& record, Thread& thread) {
  ProcessWriter& writer = thread.process->writer;
  const event::ZoneId id{++thread.process->zones};
  const SiteId site = writer.Use(SiteId{record.subject});
  if (record.kind == Kind::kZone && !thread.scopes.Enter(record, id)) {
    capture_.remarks.Count(kTooDeep);
  }
  if (record.kind == Kind::kZone && record.amount != 0) JoinPasses(record, thread);
  if (record.kind == Kind::kZone && thread.Nests(record.end)) {
    writer.Add(event::ZoneBegin{timebase_(now_), id, site});
    thread.ends.push_back(record.end);
    if (record.end != kNever) ends_.emplace(record.end, record.thread);
  } else {
    writer.Add(event::RangeBegin{timebase_(now_), id, site, thread.tid});
    if (record.end != kNever) writer.Add(event::RangeEnd{timebase_(record.end), id});
  }
}

void Transcriber::WriteCall(const Record& record, Thread& thread) {
  ProcessWriter& writer = thread.process->writer;
  const NameId name = writer.Use(NameId{record.subject});
  const event::Origin origin = OriginOn(thread);
  if (record.link == 0) {
    writer.Add(event::Call{timebase_(now_), name, record.stream, origin});
  } else {
    const bool of_graph = dictionary_[name].find("GraphLaunch") != std::string_view::npos;
    if (of_graph) replayed_ops_[record.link] = record.amount;
    writer.Add(event::Launch{.time = timebase_(now_),
                             .id = event::LaunchId{record.link},
                             .call = name,
                             .device = writer.Use(event::DeviceId{record.device}),
                             .stream = record.stream,
                             .ops = static_cast<uint32_t>(record.amount),
                             .kind = of_graph ? OpKind::kGraph : record.op,
                             .origin = origin});
  }
  if (record.end == kNever) return;
  // A call may return an earlier error and still launch, but readers expect nothing of one that
  // failed.
  const bool contradicts = record.link != 0 && record.outcome == event::Outcome::kFailed;
  writer.Add(event::CallEnd{timebase_(record.end), static_cast<int32_t>(record.extra),
                            contradicts ? event::Outcome::kUnknown : record.outcome});
}

void Transcriber::WriteOp(const Record& record, Process& process) {
  ProcessWriter& writer = process.writer;
  const Shape& shape = dictionary_.shape(record.extra);
  event::Op op{.launch = event::LaunchId{record.link},
               .name = writer.Use(NameId{record.subject}),
               .device = writer.Use(event::DeviceId{record.device}),
               .stream = record.stream,
               .graph = shape.graph,
               .node = shape.node,
               .state = record.state};
  if (record.state == event::OpState::kDone) {
    op.start = timebase_(record.start);
    op.end = timebase_(record.end);
  }
  if (const auto replay = replayed_ops_.find(record.link); replay != replayed_ops_.end()) {
    op.graph = std::max(op.graph, 1U);  // Most files do not say which graph it was.
    if (--replay->second == 0) replayed_ops_.erase(replay);
  }
  if (record.op != OpKind::kKernel) {
    writer.Add(event::Transfer{op, record.amount, record.op, record.source, record.destination});
    return;
  }
  if (shape.collective != 0) {
    event::Collective collective = process.collectives.Next(shape.collective);
    collective.time = timebase_(now_);
    collective.launch = op.launch;
    collective.stage = event::Collective::Stage::kTied;
    writer.Add(collective);
  }
  writer.Add(event::Kernel{op, record.amount, shape.grid[0], shape.grid[1], shape.grid[2],
                           shape.block[0], shape.block[1], shape.block[2], shape.registers,
                           shape.shared_bytes, shape.local_bytes});
}

void Transcriber::WriteScratch(const Record& record, Process& process) {
  event::Scratch scratch{.start = timebase_(now_),
                         .end = timebase_(record.end != kNever ? record.end : now_),
                         .bytes = record.amount,
                         .device = process.writer.Use(event::DeviceId{record.device}),
                         .stream = record.stream,
                         .op = static_cast<event::ScratchOp>(record.extra),
                         .flags = static_cast<uint8_t>(record.link)};
  process.scratch.Complete(scratch);
  process.writer.Add(scratch);
}

bool Transcriber::RunsBackward(const Thread& thread) const {
  return dictionary_[dictionary_[thread.scopes.outermost()].name].starts_with("autograd::engine");
}

// A node with no number adds to a parameter's gradient, just after the node that made that.
void Transcriber::JoinPasses(const Record& zone, Thread& thread) {
  ForwardStacks& stacks = thread.process->forward_stacks;
  if (ForwardStacks::IsANode(zone)) {
    thread.forward = stacks.Find(zone);
  } else if (!RunsBackward(thread)) {
    stacks.Note(zone, thread.scopes.StackAt(now_, dictionary_));
  }
}

event::Origin Transcriber::OriginOn(Thread& thread) {
  event::Origin origin = thread.scopes.OriginAt(now_, dictionary_);
  const ThreadId main_thread = thread.process->main_thread;
  // PyTorch runs the backward pass on threads with no Python, while the program waits for them.
  if (origin.stack == event::PathId::kNone && RunsBackward(thread)) {
    if (thread.forward != event::PathId::kNone) {
      origin.stack = thread.forward;
      origin.flags = event::Origin::kInherited | event::Origin::kBackward;
    } else if (main_thread != ThreadId::kUnknown) {
      origin.stack = threads_[Number(main_thread)].scopes.StackAt(now_, dictionary_);
      if (origin.stack != event::PathId::kNone) origin.flags = event::Origin::kInherited;
    }
  }
  return thread.process->writer.Use(origin);
}

Transcriber::Process& Transcriber::ProcessOf(ProcessId id) {
  if (const auto found = processes_.find(id); found != processes_.end()) return found->second;
  const auto number = static_cast<uint32_t>(processes_.size() + 1);
  const Capture::Process& known = capture_[id];
  const std::optional<uint32_t> rank = known.rank ? known.rank : capture_.rank;
  const uint32_t world_size = known.rank ? known.world_size : capture_.world_size;
  Process& process = processes_
                         .emplace(id, Process{.writer = {capture_, number, Store()},
                                              .collectives = {dictionary_, rank, world_size},
                                              .last = now_})
                         .first->second;
  process.writer.Add(event::ProcessStart{.time = timebase_(now_),
                                         .birth = number,
                                         .pid = known.pid,
                                         .rank = event::ToMaybe(rank),
                                         .command = process.writer.Use(known.command),
                                         .world_size = world_size});
  return process;
}

Transcriber::Thread& Transcriber::Select(ThreadId id) {
  if (Number(id) >= threads_.size()) threads_.resize(Number(id) + 1);
  Thread& thread = threads_[Number(id)];
  if (thread.process == nullptr) {
    const Capture::Thread known = capture_[id];
    thread.process = &ProcessOf(known.process);
    thread.tid = known.tid;
    if (known.tid == capture_[known.process].pid) thread.process->main_thread = id;
    if (known.name != NameId::kNone && known.tid != 0) {
      thread.process->writer.Add(event::Label{thread.process->writer.Use(known.name), known.tid});
    }
  }
  if (!std::exchange(thread.process->unflushed, true)) unflushed_.push_back(thread.process);
  thread.process->writer.Select(thread.tid);
  return thread;
}

void Transcriber::EndZonesUpTo(Stamp time) {
  for (; !ends_.empty() && ends_.top().first <= time; ends_.pop()) {
    Thread& thread = Select(ends_.top().second);
    thread.process->writer.Add(event::ZoneEnd{timebase_(thread.ends.back())});
    thread.ends.pop_back();
  }
}

void Transcriber::Flush() {
  for (Process* process : unflushed_) {
    process->Flush();
    process->unflushed = false;
  }
  unflushed_.clear();
  flushed_ = now_;
  records_ = 0;
  out_.pieces.back().settled = timebase_(now_) - delay_;
}

void Transcriber::Finish() {
  EndZonesUpTo(kNever);
  const bool whole = !capture_.remarks.damaged();
  for (auto& [id, process] : processes_) {
    if (const Capture::Lost& lost = capture_[id].lost; lost.count > 0) {
      process.writer.Add(event::Loss{timebase_(lost.first), timebase_(lost.last), lost.count,
                                     event::LossKind::kNotInFile});
    }
    if (whole)
      process.writer.Add(event::ProcessEnd{timebase_(process.last), event::Ending::kStopped});
    process.writer.Flush();
    now_ = std::max(now_, process.last);
  }
  WriteNotes();
  if (whole || !processes_.empty()) run_.Add(event::RunEnd{timebase_(now_)});
  run_.Flush();
}

void Transcriber::WriteNotes() {
  if (capture_.op_count == 0) {
    capture_.remarks.Say(Harm::kLeftOut, processes_.empty()
                                             ? "it has no events"
                                             : "it has no GPU work, only events on the host");
  }
  const std::vector<Remarks::Remark> remarks = capture_.remarks.all();  // A name may add to them.
  for (const auto& [harm, text, count] : remarks) {
    const std::string note =
        capture_.name + ": " + text + (count > 0 ? " (" + FormatCount(count) + ")" : "");
    out_.notes.push_back(note);
    run_.Add(event::Note{run_.Use(dictionary_.Name(note, Dictionary::Worth::kNote)),
                         harm == Harm::kMended ? event::NoteKind::kAdvice : event::NoteKind::kGap});
  }
}

}  // namespace

Imported Transcribe(Capture& capture, std::shared_ptr<SpillFile> payloads,
                    const std::function<void(double)>& progress) {
  const uint64_t steps =
      (2 * (capture.by_launch.size() + capture.by_pair.size())) + capture.by_time.size();
  uint64_t done = 0;
  const auto step = [&] {
    if (++done % kRecordsPerChunk == 0) {
      progress(std::min(1.0, static_cast<double>(done) / static_cast<double>(steps)));
    }
  };

  Imported out{.path = capture.name,
               .format = capture.format,
               .id = capture.fingerprint(),
               .sample = capture.TakeSample(),
               .payloads = std::move(payloads)};
  const Timebase timebase(capture.spread, capture.unix_ns_at_zero);
  const Owners owners(capture);
  Transcriber transcriber(capture, timebase, Join(capture, timebase, owners, step), out);
  capture.by_time.Drain([&](const Keyed& keyed) {
    auto [key, record] = keyed;
    if (record.thread == ThreadId::kUnknown) record.thread = owners.ByLabel(record);
    transcriber.Take(key.major, record);
    step();
  });
  transcriber.Finish();
  return out;
}

}  // namespace gpurec::imports
