#include "read/model/enum_names.h"

#include <array>
#include <bit>
#include <initializer_list>

#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

// By Linux's numbers. glibc has sigabbrev_np only from 2.32.
std::string SignalName(int number) {
  constexpr std::array kSignals = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  if (number < 1 || number > std::ssize(kSignals)) return "signal " + std::to_string(number);
  return std::string("SIG") + kSignals[static_cast<size_t>(number - 1)];
}

// `names` are for the values from 1 up.
template <class Enum>
std::string_view Pick(Enum value, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(value);
  return index >= 1 && index <= names.size() ? names.begin()[index - 1] : std::string_view();
}

}  // namespace

std::string_view ToString(OpKind kind) { return Pick(kind, {"kernel", "copy", "fill", "graph"}); }

std::string_view ToString(OpState state) {
  return Pick(state, {"done", "unfinished", "untimed", "lost", "unsampled"});
}

std::string_view ToString(Memory memory) {
  return Pick(memory, {"host", "pageable", "pinned", "device", "managed"});
}

std::string_view ToString(event::Api api) { return Pick(api, {"cuda", "opencl", "hsa"}); }

std::string_view ToString(event::Outcome outcome) {
  return Pick(outcome, {"ok", "failed", "captured", "", "faulted", "ok"});
}

std::string_view ToString(event::Ending ending) {
  return Pick(ending, {"exit", "signal", "abrupt", "exec", "stopped"});
}

std::string_view ToString(event::MarkKind kind) { return Pick(kind, {"mark", "step", "save"}); }
std::string_view ToString(event::Level level) { return Pick(level, {"backing", "pool"}); }
std::string_view ToString(event::ScratchOp op) { return Pick(op, {"alloc", "free", "reclaim"}); }

std::string_view ToString(event::QueueOp op) {
  return Pick(op, {"dispatch", "copy", "fill", "barrier", "allocate", "free", "host_call"});
}

std::string_view ToString(event::MemoryOp op) {
  return Pick(op, {"acquire", "return", "reserve", "materialize", "release", "wait", "allocate",
                   "free", "import", "export"});
}

std::string_view ToString(Phase phase) { return Pick(phase, {"forward", "backward", "optimizer"}); }

std::string_view ToString(event::HostState state) {
  return Pick(state, {"running", "starved", "throttled", "gil", "garbage_collection", "sleeping",
                      "lock", "file", "socket", "process", "blocked"});
}

std::string_view ToString(event::CommFunction function) {
  const auto index = static_cast<size_t>(function) - 1;
  return index < event::kCommFunctionNames.size() ? event::kCommFunctionNames[index] : "";
}

std::string_view ToString(event::DataType type) { return event::FactsOf(type).name; }

std::string_view ToString(event::GapKind kind) {
  return Pick(kind, {"paused", "unsampled", "zones_lost"});
}

std::string_view ToString(event::Ailment ailment) {
  return Pick(ailment, {"xid", "ecc_corrected", "ecc_uncorrected", "rows_remapped", "remap_pending",
                        "remap_failed", "lost", "throttled_by_power", "throttled_by_heat",
                        "throttled_by_hardware"});
}

std::string_view ToString(event::TriggerKind kind) {
  return Pick(kind, {"zone", "slow-step", "call", "out-of-memory", "hang", "fault", "gpu-error"});
}

std::string_view ToString(event::Throttle throttle) {
  const int lowest_bit = std::countr_zero(static_cast<uint32_t>(throttle));
  return Pick(lowest_bit + 1, {"power", "heat", "hardware", "setting"});
}

std::string_view OriginKindOf(const GpuOp& op) {
  if (!op.origin.known()) return {};
  if (op.origin.captured) return "capture";
  return op.graph != 0 ? "replay" : "launch";
}

std::string Describe(const Site& site) {
  if (site.name != nullptr) return site.name->text;
  std::string function = site.function != nullptr ? site.function->text : "(unknown)";
  if (site.file == nullptr) return function;
  const std::string line = site.line != 0 ? ":" + std::to_string(site.line) : "";
  return site.file->text + line + " in " + function;
}

std::string Describe(const Ending& ending) {
  const int code = ending.code.value_or(0);
  switch (ending.kind) {
    case event::Ending::kExit: return "exited with code " + std::to_string(code);
    case event::Ending::kExec: return "ran another program in its place";
    case event::Ending::kStopped: return "stopped its session";
    case event::Ending::kSignal: return "was killed by " + SignalName(code);
    default: return "ended without its exit handlers (a signal, _exit or exec)";
  }
}

LossText Explain(event::LossKind kind) {
  using enum event::LossKind;
  constexpr std::string_view kRingFull =
      "the ring was full; raise --ring-size, or write the trace to a faster disk";
  constexpr std::string_view kFamilyFull =
      "the family had no room; flush it more often, or raise its capacity";
  constexpr std::string_view kUnflushed =
      "the process died with more events waiting than an eighth of the ring holds; flush them "
      "more often, or make the ring larger";
  switch (kind) {
    case kCollectiveRingFull: return {"collectives", "ring_full", kRingFull};
    case kCallRingFull: return {"calls", "ring_full", kRingFull};
    case kOpRingFull: return {"gpu_ops", "ring_full", kRingFull};
    case kDefinitionRingFull: return {"names", "ring_full", kRingFull};
    case kNameLimit:
      return {"names", "limit",
              "a process made up more names than there is room for, so later ones are left out of "
              "events that are otherwise whole; keep ids and counts out of the names of zones"};
    case kNameCut:
      return {"names", "cut", "a name was cut to its first 64 KiB, or a request's id to 120 bytes"};
    case kRingDamaged:
      return {"ring", "damaged",
              "something wrote over the ring, and more may be missing; check the program for "
              "stray writes"};
    case kDriverDropped:
      return {"gpu_ops", "driver_dropped",
              "the driver did not hand over its records; check for another profiler or a shortage "
              "of memory"};
    case kOutOfMemory:
      return {"recorder", "out_of_memory", "the process ran out of host memory; give it more"};
    case kNeverReported:
      return {"gpu_ops", "never_reported",
              "later work on the same stream ended and these have no result; see gpu_ops where "
              "state = 'lost'"};
    case kNotInFile:
      return {"gpu_ops", "not_in_file",
              "the file has these launches and not their kernels, as when a profiler's buffers "
              "fill; profile fewer steps, and see gpu_ops where state = 'lost'"};
    case kZoneRingFull: return {"zones", "ring_full", kRingFull};
    case kZoneEndRingFull: return {"zones", "ring_full", kRingFull, "zone_times"};
    case kMarkRingFull: return {"zones", "ring_full", kRingFull, "marks"};
    case kRequestRingFull: return {"zones", "ring_full", kRingFull, "requests"};
    case kValueRingFull: return {"zones", "ring_full", kRingFull, "counter_values"};
    case kMemoryRingFull: return {"allocations", "ring_full", kRingFull};
    case kFreeRingFull: return {"allocations", "ring_full", kRingFull, "frees"};
    case kFailureRingFull: return {"allocations", "ring_full", kRingFull, "allocation_failures"};
    case kScratchRingFull: return {"allocations", "ring_full", kRingFull, "scratch"};
    case kGapRingFull: return {"calls", "ring_full", kRingFull, "gaps"};
    case kRangeLimit:
      return {"zones", "depth",
              "a process may have 65,536 ranges open; look for some that are never ended"};
    case kProcessUnrecorded:
      return {"processes", "no_ring", "nothing of theirs is in the trace; the notes say why"};
    case kTraceCut:
      return {"trace", "cut",
              "the file was deleted or truncated during the run, and lacks what it had then"};
    case kAllocationsOmitted:
      return {"allocations", "omitted",
              "over 131,072 were live where this reading starts, and the smallest are left out; "
              "record without --keep, and read without --from"};
    case kWorkOmitted:
      return {
          "open_work", "omitted",
          "before this reading starts, more calls, launches or GPU zones were open at once than "
          "are followed, and the oldest are left out; wait for the GPU more often"};
    case kZoneDepth:
      return {
          "zones", "depth",
          "zones nest 128 deep on a thread and 64 on a stream; look for one that is never ended"};
    case kEventPoolFull:
      return {"zones", "event_pool_full",
              "a stream had no events left; collect more often, or raise its max_events"};
    case kDeviceFailed:
      return {"zones", "device_failed",
              "a call to the device failed or is missing; try it with gpurec_device_check"};
    case kReplayOverwritten:
      return {"zones", "overwritten",
              "a graph was launched again before its times were read; give the device a "
              "rebind_node, or wait between launches"};
    case kQueueEventsFull: return {"queue_events", "full", kFamilyFull};
    case kMemoryEventsFull: return {"memory_events", "full", kFamilyFull};
    case kQueueEventsUnflushed: return {"queue_events", "unflushed", kUnflushed};
    case kMemoryEventsUnflushed: return {"memory_events", "unflushed", kUnflushed};
    case kPathLimit:
      return {"stacks", "limit",
              "a process had over 262,144 distinct frames and nests of zones, so some origins lack "
              "their inner part"};
    case kUnbalancedRange:
      return {"zones", "unbalanced",
              "a range was popped or ended that had not begun; check that the program's pushes and "
              "pops match"};
    case kStrayScratch:
      return {"scratch", "stray",
              "ROCm told of scratch on a queue that is not traced, of an end with no start, or of "
              "an unknown kind of event"};
    case kUnknownFree:
      return {"allocations", "unknown_free",
              "memory was freed that was not seen allocated, so figures before then are too low"};
    case kReusedAddress:
      return {"allocations", "reused_address",
              "an address was handed out again with no free seen, so its last owner is charged "
              "until then"};
    case kCounterRingFull:
      return {"counters", "ring_full",
              "the ring stayed full during a drain of device counters; make the ring larger"};
    case kMetricsOverflow:
      return {"device_metrics", "overflow",
              "the collector did not read the GPU's samples in time; lower --metrics-rate"};
    case kStallsDropped: return {"counters", "driver_dropped", "the GPU dropped samples of stalls"};
    default: return {"unknown", "unknown", "upgrade gpurec to learn why"};
  }
}

}  // namespace gpurec::model
