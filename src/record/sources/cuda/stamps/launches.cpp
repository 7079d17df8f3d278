#include "record/sources/cuda/stamps/launches.h"

#include "base/process.h"
#include "record/recorder/guest.h"
#include "record/sources/cuda/torch_profiler.h"

namespace gpurec::cuda::stamps {
namespace {

using event::Memory;
using event::Outcome;
using recorder::Mix;
constexpr auto kRelaxed = std::memory_order_relaxed;

// Ids come from the process in runs, so that threads seldom meet.
constexpr uint64_t kIdsAtOnce = 1024;

// Whatever the budget, so that a post-mortem has few candidates.
constexpr uint32_t kMostBetweenMarks = 64;

// The cost of logging is measured on one launch in this many.
constexpr uint32_t kAudited = 32;

// A copy that blocks its call cannot be gated, and its stamps are some microseconds off.
constexpr uint64_t kSmallestBlockingCopy = kMiB;

uint64_t Pair(uint32_t high, uint32_t low) { return (uint64_t{high} << 32) | low; }

// Sizes within an eighth of each other are alike.
uint64_t SizeClass(uint64_t bytes) {
  const int dropped = std::max(static_cast<int>(std::bit_width(bytes)) - 4, 0);
  return bytes >> dropped << dropped;
}

// Counts a launch as under way on its stream, to the end of the scope.
class UnderWay {
 public:
  explicit UnderWay(Queue& queue)
      : queue_(queue), before_(queue.launching.fetch_add(Queue::kOneLaunch)) {}
  UnderWay(const UnderWay&) = delete;
  UnderWay& operator=(const UnderWay&) = delete;
  ~UnderWay() { --queue_.launching; }

  uint64_t before() const { return before_; }

 private:
  Queue& queue_;
  uint64_t before_;
};

}  // namespace

Launches::Launches(const Parts& parts)
    : parts_(parts), launches_block_(EnvironmentValue("CUDA_LAUNCH_BLOCKING") == "1") {
  if (launches_block_) {
    recorder_.Note(
        "CUDA_LAUNCH_BLOCKING is set, so launches are counted but not timed; unset it, or record "
        "without --overhead");
  }
}

// Its context is set up even in a pause, while it is still idle.
[[gnu::always_inline]] inline Queue& Launches::QueueOf(HookedCall& call, CUstream stream) {
  Queue& queue = parts_.queues.Find(call.thread.queues, parts_.tools.CurrentContext(), stream);
  if (!queue.prepared.load(kRelaxed)) [[unlikely]] {
    parts_.queues.StationOf(queue);
    queue.prepared = call.thread.prepared = true;
    queue.NoteMarked(call.began = parts_.tools.Now());
  }
  if (!queue.runs_kernels.load(kRelaxed) &&
      (call.entry.role == Role::kKernel || call.entry.role == Role::kGraphLaunch)) [[unlikely]] {
    any_kernels_ = queue.runs_kernels = true;
  }
  return queue;
}

[[gnu::always_inline]] inline event::LaunchId Launches::NextId(Thread& thread) {
  if (thread.next_launch % kIdsAtOnce == 0) [[unlikely]] {
    thread.next_launch = launch_ids_.fetch_add(kIdsAtOnce, kRelaxed) + 1;
  }
  return event::MakeLaunchId(event::Api::kCuda, thread.next_launch++);
}

[[gnu::always_inline]] inline event::Launch Launches::Describe(const Submission& work) {
  return {
      .time = work.call.began,
      .id = NextId(work.call.thread),
      .bytes = work.bytes,
      .call = work.call.name,
      .name = work.cohort.name,
      .device = work.queue.device,
      .stream = work.queue.stream,
      .kind = work.cohort.kind,
      .ordering = event::Ordering::kInOrder,
      .cohort = work.cohort.id,
      .flags = work.cohort.blocking == Blocking::kUntilDone ? event::Launch::kAwaited : uint8_t{0}};
}

[[gnu::always_inline]] inline void Launches::End(const Submission& work,
                                                 const event::Launch& launch, bool recorded,
                                                 Time returned, Outcome if_taken) {
  HookedCall& call = work.call;
  call.thread.returned = returned;
  const bool taken = call.status == CUDA_SUCCESS;
  if (taken && returned - call.began >= Scratch::kShortestStall) [[unlikely]] {
    CheckScratch(work, launch.id, returned);
  }
  if (recorded) [[likely]] {
    recorder_.End({.time = returned,
                   .status = call.status,
                   .outcome = taken ? if_taken : OutcomeOfError(call.status)});
  }
}

[[gnu::always_inline]] inline void Launches::Submit(Submission work) {
  HookedCall& call = work.call;
  Queue& queue = work.queue;
  Cohort& cohort = work.cohort;
  Controller& controller = parts_.controller;
  const UnderWay under_way(queue);
  work.launching = under_way.before();
  cohort.launches.store(cohort.launches.load(kRelaxed) + 1, kRelaxed);
  const uint32_t interval = cohort.interval.load(kRelaxed);
  const uint64_t random = call.thread.Random();
  const bool drawn = (random * interval) >> 32 == 0 && cohort.method != Method::kNone;
  const Duration unmarked = queue.unmarked.load(kRelaxed);
  const bool mark_due =
      std::max(call.began - queue.marked.load(kRelaxed), unmarked) >= controller.mark_period() ||
      Queue::Begun(work.launching) - queue.begun_when_marked.load(kRelaxed) >= kMostBetweenMarks;
  queue.unmarked.store(unmarked + cohort.length.load(kRelaxed), kRelaxed);
  if (drawn || mark_due || cohort.blocking != Blocking::kNever ||
      call.began - call.thread.returned >= controller.long_pause()) [[unlikely]] {
    Attend(work, drawn ? interval : 0, mark_due);
    return;
  }

  const event::Launch launch = Describe(work);
  const bool recorded = recorder_.Begin(launch);
  const bool audited = random % kAudited == 0;
  const Time forwarded = audited ? parts_.tools.Now() : Time();
  call.Forward();
  const Time returned = parts_.tools.Now();
  End(work, launch, recorded, returned, Outcome::kUnsampled);
  if (audited) [[unlikely]] {
    controller.ChargeAudited((forwarded - call.began) + (parts_.tools.Now() - returned), kAudited);
  }
}

[[gnu::hot]] void Launches::Kernel(HookedCall& call) {
  KernelLaunch launch;
  CUstream stream = nullptr;
  if (TakesAConfig(call.entry)) {
    const auto* config = call.Argument<const CUlaunchConfig*>(0);
    if (config == nullptr) {
      call.Forward();
      return;
    }
    launch = {.function = call.Argument<CUfunction>(1),
              .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
              .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
              .shared_bytes = config->sharedMemBytes};
    stream = config->hStream;
  } else {
    const auto number = [&](size_t index) { return call.Argument<uint32_t>(index); };
    launch = {.function = call.Argument<CUfunction>(0),
              .grid = {number(1), number(2), number(3)},
              .block = {number(4), number(5), number(6)},
              .shared_bytes = number(7)};
    stream = call.Argument<CUstream>(8);
  }
  stream = call.StreamOr(stream);
  if (IsCapturing(stream)) [[unlikely]] {
    Capture(call, stream,
            {.name = NameOfKernel(parts_.tools, launch.function), .kind = event::OpKind::kKernel});
    return;
  }
  Queue& queue = QueueOf(call, stream);
  if (!recorder_.Admits()) [[unlikely]] {
    call.Forward();
    return;
  }

  Thread& thread = call.thread;
  uint64_t key =
      Mix(reinterpret_cast<uintptr_t>(launch.function),
          Pair(kernels_epoch_.load(kRelaxed), static_cast<uint32_t>(thread.last_kernel)) << 1);
  key = Mix(Mix(key, Pair(launch.grid[0], launch.grid[1])), Pair(launch.grid[2], launch.block[0]));
  key = Mix(Mix(key, Pair(launch.block[1], launch.block[2])),
            Pair(launch.shared_bytes, static_cast<uint32_t>(queue.device)));
  Cohort* cohort = thread.cohorts.Find(key, [&] {
    Cohort& found = CohortOf(launch, queue, thread.last_kernel);
    RecordLoading(call);
    return &found;
  });
  thread.last_kernel = cohort->name;
  Submit({call, queue, *cohort});
}

// The kernel before it tells apart the uses of one kernel, such as the layers of a model, whose
// lengths differ though their grids do not.
[[gnu::cold, gnu::noinline]] Cohort& Launches::CohortOf(const KernelLaunch& launch,
                                                        const Queue& queue, event::NameId after) {
  const event::Kernel kernel = DescribeKernel(parts_.tools, launch);
  const bool waits = WaitsForOthers(parts_.tools, kernel);
  if (waits) {
    recorder_.Note(
        "kernels that wait for other kernels, such as NCCL's, are counted but not timed; for their "
        "times, record without --overhead");
  }
  return parts_.cohorts.Find(
      Pair(static_cast<uint32_t>(kernel.name), static_cast<uint32_t>(queue.device)),
      Mix(KeyOf(kernel), static_cast<uint64_t>(after)), kernel,
      waits || launches_block_ ? Method::kNone : Method::kGated);
}

// Describing a kernel has loaded its code. That time is the program's, and no part of the launch.
[[gnu::cold, gnu::noinline]] void Launches::RecordLoading(HookedCall& call) {
  const Time now = parts_.tools.Now();
  const Time began = std::exchange(call.began, now);
  if (now - began < kShortestBlock) {
    parts_.controller.ChargeLogging(now - began);
  } else if (recorder_.Admits() &&
             recorder_.Begin(event::Call{.time = began,
                                         .call = recorder_.Intern("cuFuncLoad"),
                                         .origin = recorder_.Here()})) {
    recorder_.End({.time = now, .outcome = Outcome::kOk});
  }
}

void Launches::Transfer(HookedCall& call) {
  const Arguments arguments = call.Read();
  CUstream stream = call.StreamOr(arguments.stream.value_or(nullptr));
  const uint64_t bytes = arguments.bytes.value_or(0);
  if (IsCapturing(stream)) {
    const event::Transfer node = call.entry.role == Role::kFill
                                     ? DescribeFill(parts_.tools)
                                     : DescribeCopy(parts_.tools, {}, {});
    Capture(call, stream, {.bytes = bytes, .name = node.name, .kind = node.kind});
    return;
  }
  Queue& queue = QueueOf(call, stream);
  if (arguments.bytes == 0 || !recorder_.Admits()) {
    call.Forward();
  } else {
    Submit({call, queue, CohortOf(call, queue, arguments), bytes});
  }
}

Cohort& Launches::CohortOf(const HookedCall& call, const Queue& queue, const Arguments& arguments) {
  const Tools& tools = parts_.tools;
  const bool fills = call.entry.role == Role::kFill;
  Memory source{};
  Memory destination{};
  if (arguments.ends) {
    destination = MemoryAt(tools, arguments.ends->first);
    source = MemoryAt(tools, arguments.ends->second);
  }
  const auto is_direct = [](Memory memory) {
    return memory == Memory::kDevice || memory == Memory::kPinned;
  };
  const bool on_host = source != Memory::kDevice && destination != Memory::kDevice;
  const bool gated =
      fills || (arguments.stream && is_direct(source) && is_direct(destination) && !on_host);
  Blocking blocking = gated ? Blocking::kNever : Blocking::kMay;
  if (destination == Memory::kPageable || (!arguments.stream && destination == Memory::kPinned))
    blocking = Blocking::kUntilDone;
  const uint64_t bytes = arguments.bytes.value_or(0);
  Method method = gated ? Method::kGated : Method::kUngated;
  // A stamp needs room on a multiprocessor, which a copy does not, and may never get it.
  const bool has_room = queue.runs_kernels.load(kRelaxed) || !any_kernels_.load(kRelaxed);
  if (!has_room || launches_block_ || (!gated && bytes < kSmallestBlockingCopy))
    method = Method::kNone;

  const uint64_t kind =
      Mix(Pair(static_cast<uint32_t>(call.name), static_cast<uint32_t>(queue.device)),
          Pair(static_cast<uint32_t>(source), static_cast<uint32_t>(destination)) << 1);
  const uint64_t key = Mix(Mix(kind, SizeClass(bytes)), static_cast<uint64_t>(method));
  return *call.thread.cohorts.Find(key, [&] {
    return &parts_.cohorts.Find(
        kind, SizeClass(bytes),
        fills ? DescribeFill(tools) : DescribeCopy(tools, source, destination), method, blocking);
  });
}

void Launches::Replay(HookedCall& call) {
  CUstream stream = call.StreamOr(call.Argument<CUstream>(1));
  if (IsCapturing(stream)) {
    Capture(call, stream,
            {.name = DescribeGraph(parts_.tools).name, .kind = event::OpKind::kGraph});
    return;
  }
  Queue& queue = QueueOf(call, stream);
  const std::shared_ptr<Exec> exec = parts_.execs.Find(call.Argument<CUgraphExec>(0));
  const std::scoped_lock lock(exec->mutex);
  if (exec->twin_was_last && exec->last_stream != queue.stream) [[unlikely]] {
    parts_.tools.api.wait_for_event(stream, exec->after_twin, 0);
  }
  const bool twin_was_last = std::exchange(exec->twin_was_last, false);
  if (recorder_.Admits()) {
    Submit({.call = call, .queue = queue, .cohort = *exec->cohort, .exec = exec.get()});
  } else {
    call.Forward();
  }
  if (call.status == CUDA_SUCCESS) {
    exec->last_stream = queue.stream;
  } else {
    exec->twin_was_last = twin_was_last;
  }
}

// Its origin is wanted even in a pause, for the replays that come after.
[[gnu::cold, gnu::noinline]] void Launches::Capture(HookedCall& call, CUstream stream,
                                                    event::Launch launch) {
  launch.time = call.began;
  launch.id = NextId(call.thread);
  launch.call = call.name;
  launch.origin = recorder_.Here();
  const bool recorded = recorder_.Admits() && recorder_.Begin(launch);
  const bool taken = call.Forward() == CUDA_SUCCESS;
  if (recorded) {
    recorder_.End({.time = parts_.tools.Now(),
                   .status = call.status,
                   .outcome = taken ? Outcome::kCaptured : OutcomeOfError(call.status)});
  }
  if (taken) parts_.execs.NoteCaptured(stream, launch.origin);
}

// A launch that is to get a stack, a mark or, if it has a `weight`, stamps.
[[gnu::noinline]] void Launches::Attend(const Submission& work, uint32_t weight, bool mark_due) {
  HookedCall& call = work.call;
  const Tools& tools = parts_.tools;
  Controller& controller = parts_.controller;
  // Our kernels would be in its profile, and its instruments in our times.
  const bool wanted = weight != 0 && !IsTorchProfiling() && controller.CanAffordSample(work.cohort);
  Station* station = wanted || mark_due ? parts_.queues.StationOf(work.queue) : nullptr;
  std::optional<Stamping> stamping;
  if (station != nullptr && Queue::UnderWay(work.launching) == 0)
    stamping.emplace(tools, controller, *station, work.queue);
  if (mark_due && station == nullptr) work.queue.NoteMarked(call.began);

  event::Launch launch = Describe(work);
  const bool sampled = wanted && stamping && stamping->Prepare(launch, work.cohort, work.exec);
  if (sampled) {
    launch.weight = static_cast<uint16_t>(weight);
    launch.ops = stamping->ops();
  } else if (mark_due && stamping && stamping->Mark(launch)) {
    launch.flags |= event::Launch::kMarked;
  }
  const Time marked = (launch.flags & event::Launch::kMarked) != 0 ? tools.Now() : call.began;
  if (sampled || work.cohort.blocking != Blocking::kNever ||
      call.began - call.thread.returned >= controller.long_pause()) {
    launch.origin = recorder_.Here();
  }
  const bool recorded = recorder_.Begin(launch);
  if (sampled && recorded) {
    const bool valid = stamping->Run(call, work.launching);
    End(work, launch, recorded, stamping->returned(), valid ? Outcome::kOk : Outcome::kUnsampled);
    if (stamping->Finish(valid)) parts_.queues.Calibrate(*station, work.queue);
    if (work.exec != nullptr && stamping->twin_failed())
      parts_.execs.DropTwin(*work.exec, "its twin could not be launched");
    return;
  }
  const Time forwarded = tools.Now();
  call.Forward();
  const Time returned = tools.Now();
  End(work, launch, recorded, returned, Outcome::kUnsampled);
  controller.ChargeLogging((forwarded - marked) + (tools.Now() - returned));
}

[[gnu::cold, gnu::noinline]] void Launches::CheckScratch(const Submission& work,
                                                         event::LaunchId launch,
                                                         Time returned) noexcept {
  if (work.cohort.kind == event::OpKind::kCopy || !work.queue.context) return;
  recorder::Guarded(recorder_, [&] {
    parts_.scratch.Check(work.queue.context->handle, {.start = work.call.began,
                                                      .end = returned,
                                                      .device = work.queue.device,
                                                      .stream = work.queue.stream,
                                                      .launch = launch});
  });
}

}  // namespace gpurec::cuda::stamps
