#pragma once

#include <cstdint>
#include <optional>

// The values that events are made of. Every number here is stored in traces: add, never renumber.
// Zero always means "unknown", because that is what a reader sees for a field that a file lacks.
namespace gpurec::event {

// Each of these is unique within one process.
enum class NameId : uint32_t { kNone = 0 };
enum class DeviceId : uint32_t { kNone = 0 };
enum class LaunchId : uint64_t { kNone = 0 };
enum class SiteId : uint32_t { kNone = 0 };
enum class PathId : uint32_t { kNone = 0 };
enum class PoolId : uint32_t { kNone = 0 };
enum class ZoneId : uint64_t { kNone = 0 };
enum class AllocationId : uint64_t { kNone = 0 };

// Launches that are taken to last alike, so that those which are timed can stand for the rest.
enum class CohortId : uint16_t { kNone = 0 };

// Unique within one session of a process.
enum class EventNumber : uint64_t { kNone = 0 };

// A CUDA stream or an OpenCL queue. Unique within one process and device.
enum class StreamId : uint32_t { kNone = 0 };

enum class Api : uint8_t { kUnknown = 0, kCuda = 1, kOpenCl = 2, kHsa = 3 };

// Keeps the launches of different backends apart. `serial` must fit in 56 bits.
constexpr LaunchId MakeLaunchId(Api api, uint64_t serial) {
  return LaunchId{(uint64_t{static_cast<uint8_t>(api)} << 56) | serial};
}

// A number that may be unknown, where zero is a real value.
enum class Maybe : uint32_t { kUnknown = 0 };

constexpr Maybe ToMaybe(std::optional<uint64_t> value) {
  return value && *value < UINT32_MAX ? Maybe{static_cast<uint32_t>(*value + 1)} : Maybe::kUnknown;
}

constexpr std::optional<uint32_t> ValueOf(Maybe maybe) {
  if (maybe == Maybe::kUnknown) return std::nullopt;
  return static_cast<uint32_t>(maybe) - 1;
}

enum class OpKind : uint8_t { kUnknown = 0, kKernel = 1, kCopy = 2, kFill = 3, kGraph = 4 };

enum class OpState : uint8_t {
  kUnknown = 0,
  kDone = 1,
  kUnfinished = 2,  // Launched, and not seen to end.
  kUntimed = 3,     // Ended, with no valid time.
  kLost = 4,        // Its result never reached the trace.
  kUnsampled = 5,   // Launched while timing was switched off.
};

// Whether a stream finishes its work in the order of launch.
enum class Ordering : uint8_t { kUnknown = 0, kInOrder = 1, kOutOfOrder = 2 };

enum class Memory : uint8_t {
  kUnknown = 0,
  kHost = 1,  // Not known to be pageable or pinned.
  kPageable = 2,
  kPinned = 3,
  kDevice = 4,
  kManaged = 5,
};

enum class Outcome : uint8_t {
  kUnknown = 0,
  kOk = 1,
  kFailed = 2,
  kCaptured = 3,   // The launch became a node of a graph, and ran nothing.
  kEarlier = 4,    // In a checkpoint: the call ended in an earlier segment.
  kFaulted = 5,    // It failed because earlier work had faulted on the GPU.
  kUnsampled = 6,  // The launch was taken while timing was off, so nothing will report back.
};

enum class Ending : uint8_t {
  kUnknown = 0,
  kExit = 1,
  kSignal = 2,
  kAbrupt = 3,  // Gone without running its exit handlers.
  kExec = 4,
  kStopped = 5,  // It stopped its own session, and ran on.
};

enum class NoteKind : uint8_t {
  kUnknown = 0,
  kGap = 1,  // Something was not recorded.
  kAdvice = 2,
};

enum class SiteKind : uint8_t {
  kUnknown = 0,
  kZone = 1,
  kOperator = 2,      // A zone round one operator of a framework.
  kFrame = 3,         // Of a stack.
  kLibraryFrame = 4,  // The same, in code that is not the user's own.
  kAddress = 5,       // A native frame that is yet to be looked up.
  kCut = 6,           // Stands for what a limit left out.
  kModule = 7,  // In a stack: its `name` is a module's path, its `function` the class, and its
                // `detail` the class of the model. The innermost holds.
};

// Why there is a stretch of time in which GPU work was not timed.
enum class GapKind : uint8_t {
  kUnknown = 0,
  kPaused = 1,
  kUnsampled = 2,
  kZonesLost = 3  // Found by readers, where zones are all that is known of the work.
};

// What holds a device's clocks down. These are bits.
enum class Throttle : uint32_t { kNone = 0, kPower = 1, kHeat = 2, kHardware = 4, kSetting = 8 };

enum class MarkKind : uint8_t { kUnknown = 0, kMark = 1, kStep = 2, kSave = 3 };

// Whether a call with this outcome left work that will report back.
constexpr bool WillReport(Outcome outcome) {
  return outcome != Outcome::kFailed && outcome != Outcome::kCaptured &&
         outcome != Outcome::kFaulted && outcome != Outcome::kUnsampled;
}

// These have the numbers of their twins in include/gpurec.
enum class Level : uint8_t { kUnknown = 0, kBacking = 1, kPool = 2 };
enum class ScratchOp : uint8_t { kUnknown = 0, kAlloc = 1, kFree = 2, kReclaim = 3 };
enum class QueueOp : uint8_t { kUnknown = 0 };
enum class MemoryOp : uint8_t { kUnknown = 0 };

enum class LossKind : uint8_t {
  kUnknown = 0,       // To a recorder: do not count it.
  kCallRingFull = 1,  // A launch takes its operation with it, and the two count as one.
  kOpRingFull = 2,
  kDefinitionRingFull = 3,
  kNameLimit = 4,
  kRingDamaged = 5,
  kDriverDropped = 6,
  kOutOfMemory = 7,
  kNeverReported = 8,  // Found by readers: later work on the stream ended, and this did not.
  kZoneRingFull = 9,
  kZoneDepth = 10,
  kEventPoolFull = 11,
  kDeviceFailed = 12,
  kReplayOverwritten = 13,
  kMemoryRingFull = 14,
  kQueueEventsFull = 15,
  kMemoryEventsFull = 16,
  kPathLimit = 17,
  kUnbalancedRange = 18,
  kUnknownFree = 19,
  kReusedAddress = 20,
  kStrayScratch = 21,
  kCounterRingFull = 22,
  kFreeRingFull = 23,
  kMarkRingFull = 24,
  kValueRingFull = 25,
  kScratchRingFull = 26,
  kFailureRingFull = 27,
  kGapRingFull = 28,
  kZoneEndRingFull = 29,  // Of a zone on a GPU, which is in the trace without its times.
  kRangeLimit = 30,
  kNameCut = 31,
  kProcessUnrecorded = 32,  // This and the next are losses of the run, and of no process.
  kTraceCut = 33,
  kAllocationsOmitted = 34,  // This and the next come in an Omission.
  kWorkOmitted = 35,
  kNotInFile = 36,  // Another profiler's file has the launch, and not its work.
  kCollectiveRingFull = 37,
  kMetricsOverflow = 38,  // A loss of the run.
  kStallsDropped = 39,
  kRequestRingFull = 40,
  kQueueEventsUnflushed = 41,
  kMemoryEventsUnflushed = 42,
};

}  // namespace gpurec::event
