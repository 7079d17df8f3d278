#include "read/files/capture/join/missing_kernels.h"

#include <algorithm>

namespace gpurec::imports {
namespace {

constexpr size_t kMaxStreamsFollowed = size_t{1} << 16;
constexpr size_t kMaxCaptureEdges = size_t{1} << 20;

// No driver queues this many launches, so no more can lie at the edge of a window.
constexpr uint64_t kDeepestQueue = 4096;

// A window may be too short for any of this few launches to have run in it.
constexpr uint64_t kFewLaunches = 8;

constexpr Flaw kManyCaptures{
    Harm::kLeftOut,
    "it has over 524,288 stream captures, so launches with no kernel are not counted"};

bool AreNested(const Record& one, const Record& other) {
  const bool one_is_outer = std::pair(one.start, other.end) <= std::pair(other.start, one.end);
  const Record& outer = one_is_outer ? one : other;
  const Record& inner = one_is_outer ? other : one;
  return inner.start < outer.end && inner.end <= outer.end && outer.end != kNever;
}

}  // namespace

void MissingKernels::NoteCall(const Record& call) {
  const CallRole role = roles_.Of(call);
  if (role == CallRole::kEndCapture ||
      (role == CallRole::kBeginCapture && call.outcome != event::Outcome::kFailed)) {
    if (++capture_edges_ <= kMaxCaptureEdges)
      ProcessOf(call).capture_edges.emplace_back(call.start, role == CallRole::kEndCapture);
  } else if (role == CallRole::kDeviceWait && call.end != kNever &&
             call.outcome != event::Outcome::kFailed) {
    Stamp& last_wait = ProcessOf(call).last_wait;
    last_wait = std::max(last_wait, call.start);
  }
}

void MissingKernels::NoteWork(const Record& op, const Record* call, bool has_id) {
  if (!has_id && op.op == event::OpKind::kKernel) ++kernels_with_no_id_;
  if (call == nullptr) return;
  Process& process = ProcessOf(*call);
  process.first_launch = std::min(process.first_launch, call->start);
  if (op.device != 0) process.device = op.device;
  auto found = process.streams.find({op.device, op.stream});
  if (found == process.streams.end()) {
    if (++streams_ > kMaxStreamsFollowed) return;
    found = process.streams.try_emplace({op.device, op.stream}).first;
  }
  Stream& stream = found->second;
  stream.last_launch = std::max(stream.last_launch, call->start);
  if (op.state != event::OpState::kDone) return;
  stream.last_end = std::max(stream.last_end, op.end);
  stream.longest_ns = std::max(stream.longest_ns, op.end - call->start);
  process.last_start = std::max(process.last_start, op.start);
}

void MissingKernels::Pass(const Record& call) {
  if (Number(call.thread) >= threads_.size()) threads_.resize(Number(call.thread) + 1);
  Thread& thread = threads_[Number(call.thread)];
  const CallRole role = roles_.Of(call);
  const bool nests = thread.suspect && AreNested(*thread.suspect, call);
  if (call.amount > 0) {
    if (nests) {
      capture_.by_time.Add({TimeKey(*thread.suspect), *thread.suspect});
      thread.suspect.reset();
    }
    Hold(thread);
    thread.last_with_work = call;
  } else if ((role == CallRole::kLaunch || role == CallRole::kReplay) && !nests &&
             call.outcome != event::Outcome::kFailed && !AreNested(thread.last_with_work, call)) {
    Hold(thread);
    thread.suspect = call;
    return;
  }
  capture_.by_time.Add({TimeKey(call), call});
}

void MissingKernels::Finish(uint64_t launches) {
  for (Thread& thread : threads_) Hold(thread);
  for (Process& process : processes_) {
    process.FindCaptures();
    process.FindTail();
  }
  if (capture_edges_ > kMaxCaptureEdges)
    capture_.remarks.Say(kManyCaptures.harm, kManyCaptures.text);
  // Kernels that name no launch may be the very ones.
  const bool can_tell =
      kernels_with_no_id_ < suspects_.size() && capture_edges_ <= kMaxCaptureEdges;
  suspects_.Drain([&](const Keyed& keyed) {
    Record call = keyed.record;
    Process& process = ProcessOf(call);
    if (process.WasCapturing(call.start)) {
      call.outcome = event::Outcome::kCaptured;
    } else {
      if (can_tell && IsLost(call, process)) AddLost(call, process, ++launches);
      ++process.judged;
    }
    --process.suspects;
    capture_.by_time.Add({TimeKey(call), call});
  });
}

MissingKernels::Process& MissingKernels::ProcessOf(const Record& call) {
  const uint32_t number = Number(capture_[call.thread].process);
  if (number >= processes_.size()) processes_.resize(number + 1);
  return processes_[number];
}

void MissingKernels::Hold(Thread& thread) {
  if (!thread.suspect) return;
  Record call = *thread.suspect;
  thread.suspect.reset();
  call.device = thread.last_with_work.device;  // The file does not say, and threads seldom switch.
  ++ProcessOf(call).suspects;
  suspects_.Add({{call.start, 0}, call});
}

bool MissingKernels::IsLost(const Record& call, const Process& process) const {
  if (capture_.lists_lost_work) return false;
  const bool was_awaited = call.start < process.last_wait;
  if (process.first_launch == kNever) {
    return capture_.calls_imply_kernels &&
           (was_awaited || process.judged + process.suspects > kFewLaunches);
  }
  if (!capture_.has_kernels && !capture_.calls_imply_kernels) return false;
  if (call.start < process.first_launch) return process.judged >= kDeepestQueue;
  return call.start < process.tail || was_awaited || process.suspects > kDeepestQueue;
}

void MissingKernels::AddLost(Record& call, const Process& process, uint64_t number) {
  call.link = number;
  call.amount = 1;
  call.op = roles_.Of(call) == CallRole::kReplay ? event::OpKind::kGraph : event::OpKind::kKernel;
  if (call.device == 0) call.device = process.device;
  capture_.by_time.Add({{call.start, INT64_MAX},
                        {.link = number,
                         .thread = call.thread,
                         .device = call.device,
                         .kind = Kind::kOp,
                         .op = call.op,
                         .state = event::OpState::kLost}});
  Capture::Lost& lost = capture_[capture_[call.thread].process].lost;
  if (lost.count++ == 0) lost.first = call.start;
  lost.last = call.start;
}

// Any thread may launch into a capture, as PyTorch's backward threads do.
void MissingKernels::Process::FindCaptures() {
  std::ranges::sort(capture_edges);
  size_t depth = 0;
  for (const auto& [time, ends] : capture_edges) {
    if (!ends) {
      if (depth++ == 0) captures.emplace_back(time, kNever);
    } else if (depth == 0) {
      captures.assign({{INT64_MIN, time}});  // It began before the window did.
    } else if (--depth == 0) {
      captures.back().second = time;
    }
  }
}

// A launch does not say its stream. It is in the tail if any stream has no later work, and is slow
// enough to have run it once the last of the file's work had begun.
void MissingKernels::Process::FindTail() {
  for (const auto& [key, stream] : streams) {
    const Stamp slow_from =
        last_start != INT64_MIN ? last_start - (2 * stream.longest_ns) : last_start;
    tail = std::min(tail, stream.last_end >= slow_from ? stream.last_launch
                                                       : std::max(stream.last_launch, slow_from));
  }
}

bool MissingKernels::Process::WasCapturing(Stamp time) const {
  const auto after = std::ranges::upper_bound(captures, time, {}, &Stretch::first);
  return after != captures.begin() && time <= std::prev(after)->second;
}

}  // namespace gpurec::imports
