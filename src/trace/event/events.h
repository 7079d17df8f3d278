#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/units.h"
#include "trace/event/collective_events.h"
#include "trace/event/counter_events.h"
#include "trace/event/fields.h"
#include "trace/event/health_events.h"
#include "trace/event/host_events.h"
#include "trace/event/list.h"
#include "trace/event/metric_events.h"
#include "trace/event/save_events.h"
#include "trace/event/sdk_events.h"
#include "trace/event/values.h"

// What a recording is made of. A ring holds these structs as they are. A trace holds each one's
// kType and its Stored fields in order, so a type is never reused and fields are only ever
// appended. Each is in one of the two lists at the end, from which its coding and its tests follow.
namespace gpurec::event {

// ---- Definitions, which later events refer to.

// A piece of the text that `id` stands for. Long texts come in several pieces, in order.
struct Name {
  // The recorder defines no more than this in one process, and a reader keeps no more.
  static constexpr size_t kMaxBytes = 64 * kKiB;
  static constexpr size_t kMaxCount = size_t{1} << 17;
  static constexpr size_t kMaxTotalBytes = 16 * kMiB;

  NameId id{};
  uint32_t offset = 0;
  std::string_view text;

  static constexpr uint8_t kType = 1;
  using Stored = Fields<&Name::id, &Name::offset, &Name::text>;
};

struct ProcessStart {
  Time time;
  uint64_t birth = 0;  // With `pid`, the same before and after an exec.
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  Maybe rank{};
  NameId command{};
  uint32_t world_size = 0;

  using E = ProcessStart;
  static constexpr uint8_t kType = 2;
  using Stored =
      Fields<&E::time, &E::birth, &E::pid, &E::parent_pid, &E::rank, &E::command, &E::world_size>;
};

struct Device {
  static constexpr size_t kMaxCount = 1024;  // In one process.

  uint64_t memory_bytes = 0;
  DeviceId id{};
  uint32_t ordinal = 0;
  NameId name{};
  NameId uuid{};
  uint32_t multiprocessors = 0;
  Api api{};
  uint32_t capability = 0;  // CUDA's: 90 for 9.0.
  uint32_t clock_khz = 0;   // This and the next at their highest.
  uint64_t memory_bytes_per_s = 0;

  using E = Device;
  static constexpr uint8_t kType = 3;
  using Stored = Fields<&E::id, &E::api, &E::ordinal, &E::name, &E::uuid, &E::memory_bytes,
                        &E::multiprocessors, &E::capability, &E::clock_khz, &E::memory_bytes_per_s>;
};

// Something that is wrong with the recording, with its remedy.
struct Note {
  NameId text{};
  NoteKind kind = NoteKind::kGap;

  static constexpr uint8_t kType = 4;
  using Stored = Fields<&Note::text, &Note::kind>;
};

// ---- Calls. Each begins with a Call or a Launch and ends with the thread's next CallEnd.

struct Call {
  Time time;
  NameId call{};
  StreamId stream{};
  Origin origin;
  uint64_t event = 0;  // The handle of the API's event that it records or waits for.
  DeviceId device{};   // If it waits for all that the process has launched there.

  using E = Call;
  static constexpr uint8_t kType = 5;
  using Stored = Fields<&E::time, &E::call, &E::stream, &E::origin, &E::event, &E::device>;
};

// A call that gives the GPU work. It says enough to name the work if that never ends.
struct Launch {
  static constexpr uint32_t kUncounted = 0;
  static constexpr uint8_t kMarked = 1;   // A progress mark was queued just ahead of it.
  static constexpr uint8_t kAwaited = 2;  // The call returns only once its work has ended.

  Time time;
  LaunchId id{};
  uint64_t bytes = 0;
  NameId call{};
  NameId name{};
  DeviceId device{};
  StreamId stream{};
  uint32_t ops = 1;  // How many operations will report back, or kUncounted.
  OpKind kind{};
  Ordering ordering{};
  uint16_t weight = 0;  // Under a budget: how many like it this stands for,
  uint32_t sample = 0;  // and the stretch of launches that was chosen, counting all from 1,
  CohortId cohort{};    // or else the cohort that it was drawn from.
  uint8_t flags = 0;
  Origin origin;

  using E = Launch;
  static constexpr uint8_t kType = 6;
  using Stored =
      Fields<&E::time, &E::id, &E::call, &E::kind, &E::name, &E::device, &E::stream, &E::ordering,
             &E::ops, &E::bytes, &E::origin, &E::weight, &E::sample, &E::cohort, &E::flags>;
};

struct CallEnd {
  Time time;
  int32_t status = 0;  // The API's own result code.
  Outcome outcome{};

  static constexpr uint8_t kType = 7;
  using Stored = Fields<&CallEnd::time, &CallEnd::outcome, &CallEnd::status>;
};

// ---- Results of work on a GPU.

// What every result has. Times are valid only in the state kDone.
struct Op {
  Time start;
  Time end;
  LaunchId launch{};
  NameId name{};
  DeviceId device{};
  StreamId stream{};
  uint32_t graph = 0;
  uint32_t node = 0;
  OpState state{};
  Origin origin;  // Blank unless it is not that of the launch.

  using Stored = Fields<&Op::start, &Op::end, &Op::launch, &Op::state, &Op::name, &Op::device,
                        &Op::stream, &Op::graph, &Op::node, &Op::origin>;
};

struct Kernel : Op {
  uint64_t local_total_bytes = 0;
  uint32_t grid_x = 0, grid_y = 0, grid_z = 0;
  uint32_t block_x = 0, block_y = 0, block_z = 0;
  uint32_t registers = 0;
  Maybe shared_bytes{};
  Maybe local_bytes{};

  using E = Kernel;
  static constexpr uint8_t kType = 8;
  using Stored =
      Op::Stored::And<&E::grid_x, &E::grid_y, &E::grid_z, &E::block_x, &E::block_y, &E::block_z,
                      &E::registers, &E::shared_bytes, &E::local_bytes, &E::local_total_bytes>;
};

// A copy, a fill, or a graph that is timed as a whole.
struct Transfer : Op {
  uint64_t bytes = 0;
  OpKind kind{};
  Memory source{};
  Memory destination{};

  using E = Transfer;
  static constexpr uint8_t kType = 9;
  using Stored = Op::Stored::And<&E::kind, &E::bytes, &E::source, &E::destination>;
};

// How far a stream has got: all that was launched on it before `launch` has ended.
struct Progress {
  Time time;  // When it got there, if that is known.
  LaunchId launch{};
  uint8_t inclusive = 0;  // If set, so has `launch`.

  // A GPU stores one as a single word, with no time.
  static constexpr uint64_t kInclusiveBit = uint64_t{1} << 63;
  static constexpr Progress FromWord(uint64_t word) {
    return {.time = {},
            .launch = LaunchId{word & ~kInclusiveBit},
            .inclusive = static_cast<uint8_t>(word / kInclusiveBit)};
  }

  using E = Progress;
  static constexpr uint8_t kType = 56;
  using Stored = Fields<&E::time, &E::launch, &E::inclusive>;
};

// What recording was measured to cost a process since it last said so.
struct Spending {
  Time time;
  uint64_t active_ns = 0;   // For how long the process was driving a GPU.
  uint64_t logging_ns = 0;  // Writing its calls down, but for what a busy GPU hid.
  uint64_t timing_ns = 0;   // Samples and progress marks.
  uint64_t setup_ns = 0;    // Preparing its contexts and graphs for those.
  uint64_t raised_ns = 0;   // For how long a trigger had raised its budget.

  using E = Spending;
  static constexpr uint8_t kType = 57;
  using Stored =
      Fields<&E::time, &E::active_ns, &E::logging_ns, &E::timing_ns, &E::setup_ns, &E::raised_ns>;
  static constexpr const char* kTable = "recorder_costs";
  static constexpr std::array kColumns{"time_ns",   "active_ns", "logging_ns",
                                       "timing_ns", "setup_ns",  "raised_ns"};
  static constexpr bool kKnowsZero = true;
};

// How far the device's times may be from the host's, over the stretch that ends at `time`.
struct ClockError {
  Time time;
  uint64_t error_ns = 0;
  DeviceId device{};

  using E = ClockError;
  static constexpr uint8_t kType = 10;
  using Stored = Fields<&E::time, &E::device, &E::error_ns>;
};

// A stretch of time in which the process's GPU work was not timed. It is stated with no end when it
// begins, and again when it is over.
struct Gap {
  Time start;
  Time end;
  GapKind kind{};

  static constexpr uint8_t kType = 34;
  using Stored = Fields<&Gap::start, &Gap::end, &Gap::kind>;
};

// ---- What the collector says about a process, or about the run.

struct Loss {
  Time start;
  Time end;
  uint64_t total = 0;  // Since the process began, so that saying it twice does no harm.
  LossKind kind{};

  static constexpr uint8_t kType = 11;
  using Stored = Fields<&Loss::start, &Loss::end, &Loss::kind, &Loss::total>;
};

// In a checkpoint: what was open and is not restated. It is lost to a reader who starts there.
struct Omission {
  uint64_t count = 0;
  LossKind kind{};

  static constexpr uint8_t kType = 55;
  using Stored = Fields<&Omission::kind, &Omission::count>;
};

// The last event of a process. Among the run's own events, it tells how the program ended.
struct ProcessEnd {
  Time time;
  Ending ending{};
  int32_t code = 0;

  using E = ProcessEnd;
  static constexpr uint8_t kType = 12;
  using Stored = Fields<&E::time, &E::ending, &E::code>;
};

// ---- The run's own events.

struct RunStart {
  Time time;
  uint64_t id = 0;  // Random.
  NameId host{};
  NameId command{};
  NameId version{};
  NameId ring_directory{};
  NameId imported_from{};   // The format of another profiler's file that this was made from.
  uint32_t budget_ppm = 0;  // How much slower the user allowed us to make the program.
  uint32_t metric_period_ns = 0;

  using E = RunStart;
  static constexpr uint8_t kType = 13;
  using Stored = Fields<&E::time, &E::id, &E::host, &E::command, &E::version, &E::ring_directory,
                        &E::imported_from, &E::budget_ppm, &E::metric_period_ns>;
};

// One instant on both clocks, by which hosts are aligned.
struct WallClock {
  Time time;
  uint64_t unix_ns = 0;

  static constexpr uint8_t kType = 14;
  using Stored = Fields<&WallClock::time, &WallClock::unix_ns>;
};

// A process that was seen among the program and its descendants, whether or not it was traced.
struct Sighting {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;  // 0 for the program itself.
  NameId command{};

  using E = Sighting;
  static constexpr uint8_t kType = 15;
  using Stored = Fields<&E::pid, &E::parent_pid, &E::command>;
};

// The state of a whole device, whoever uses it. Among the run's events, a Device defines `device`.
struct DeviceSample {
  Time time;
  uint64_t memory_used_bytes = 0;
  DeviceId device{};
  uint32_t power_mw = 0;
  uint32_t core_mhz = 0;
  uint32_t memory_mhz = 0;
  uint32_t celsius = 0;
  Throttle throttle{};
  uint32_t power_limit_mw = 0;

  using E = DeviceSample;
  static constexpr uint8_t kType = 35;
  using Stored = Fields<&E::time, &E::device, &E::memory_used_bytes, &E::power_mw, &E::core_mhz,
                        &E::memory_mhz, &E::celsius, &E::throttle, &E::power_limit_mw>;
  static constexpr const char* kTable = "device_samples";
  static constexpr std::array kColumns{"time_ns",  "device_id", "memory_used_bytes",
                                       "power_mw", "core_mhz",  "memory_mhz",
                                       "celsius",  "throttle",  "power_limit_mw"};
};

// In a checkpoint of a trace that keeps only a window: a kernel's totals up to this segment.
struct KernelTotal {
  uint64_t count = 0;
  uint64_t total_ns = 0;
  std::string_view name;

  using E = KernelTotal;
  static constexpr uint8_t kType = 38;
  using Stored = Fields<&E::name, &E::count, &E::total_ns>;
};

// Every process has ended and all that they recorded is in the trace.
struct RunEnd {
  Time time;

  static constexpr uint8_t kType = 16;
  using Stored = Fields<&RunEnd::time>;
};

// Those that a traced process may put in its ring, the most frequent first.
using Recorded =
    List<Launch, CallEnd, Kernel, ZoneBegin, ZoneEnd, Transfer, Call, GpuZoneBegin, GpuZoneEnd,
         Alloc, Free, Mark, CounterValue, QueueEvent, MemoryEvent, Scratch, Name, ClockError,
         ProcessStart, Device, Note, Site, Pool, Path, Label, AllocFailure, Gap, RangeBegin,
         RangeEnd, CounterGain, InstructionGain, CounterFunction, CounterSection, CounterSet,
         Progress, Spending, HostSample, Collective, StallGain, ZoneRequest>;

// Those that only the collector writes.
using Collected = List<Loss, ProcessEnd, RunStart, WallClock, Sighting, RunEnd, Symbol,
                       DeviceSample, KernelTotal, Omission, MetricSample, DeviceEvent, Trigger>;

using All = decltype(Recorded() + Collected());

consteval bool TypesDiffer() {
  std::array<bool, 256> taken{};
  bool differ = true;
  for (const unsigned type : All::kTypes) differ &= !std::exchange(taken[type], true);
  return differ;
}
static_assert(TypesDiffer(), "two events have one kType");

}  // namespace gpurec::event
