#pragma once

#include <optional>
#include <utility>

#include "base/units.h"
#include "trace/event/fields.h"
#include "trace/event/origin_events.h"
#include "trace/event/values.h"

// The events that say what ranks ask of each other. events.h has the rules for them.
namespace gpurec::event {

enum class CommFunction : uint8_t {
  kUnknown = 0,
  kAllReduce = 1,
  kAllGather = 2,
  kReduceScatter = 3,
  kAllToAll = 4,
  kBarrier = 5,
  kBroadcast = 6,
  kReduce = 7,
  kGather = 8,
  kScatter = 9,
  kSend = 10,
  kRecv = 11,
};

// It is between two members, and the rest of the group has no part in it.
constexpr bool IsMessage(CommFunction function) {
  return function == CommFunction::kSend || function == CommFunction::kRecv;
}

// One member may be done with it before another has begun.
constexpr bool MayEndEarly(CommFunction function) { return function >= CommFunction::kBroadcast; }

// What the peer of a message calls. A collective is its own counterpart.
constexpr CommFunction CounterpartOf(CommFunction function) {
  if (!IsMessage(function)) return function;
  return function == CommFunction::kSend ? CommFunction::kRecv : CommFunction::kSend;
}

enum class DataType : uint8_t {
  kUnknown = 0,
  kBool = 1,
  kInt8 = 2,
  kUint8 = 3,
  kInt16 = 4,
  kInt32 = 5,
  kUint32 = 6,
  kInt64 = 7,
  kUint64 = 8,
  kFloat8E4M3 = 9,
  kFloat8E5M2 = 10,
  kFloat16 = 11,
  kBfloat16 = 12,
  kFloat32 = 13,
  kFloat64 = 14,
  kComplex64 = 15,
  kComplex128 = 16,
};

// Which of a member's calls are counted together: all its collectives in a group, which is the
// blank lane, or its messages of one direction with one peer.
using Lane = std::pair<CommFunction, Maybe>;

constexpr Lane LaneOf(CommFunction function, Maybe peer) {
  return IsMessage(function) ? Lane(function, peer) : Lane();
}

// One member's part in a collective, or one end of a message. It is stated whole at each stage, in
// the record of calls of the thread that got it there.
struct Collective {
  enum class Stage : uint8_t {
    kUnknown = 0,
    kCalled = 1,     // Its launch is yet to come.
    kLaunching = 2,  // The thread's next kernel or graph has it.
    kLaunched = 3,   // The thread's last kernel has it.
    kTied = 4,       // `launch` has it.
    kAlone = 5,      // No kernel is known to have it.
    kStanding = 6,   // No call: the member is in the group, and has got to `sequence` in this lane.
    kWithdrawn = 7,  // It was called, and other events will tell of it.
  };

  static constexpr uint8_t kUnsized = 1;
  static constexpr uint8_t kShare = 2;    // `bytes` is the input divided by the group's size.
  static constexpr uint8_t kCounted = 4;  // `sequence` counts from where the recording began.
  static constexpr uint8_t kByRange = 8;  // Only a range round its call tells of it.

  Time time;
  uint64_t group = 0;     // The same on every member. 0 if unknown, as are the next and the size.
  uint64_t sequence = 0;  // In its lane, from 1.
  uint64_t bytes = 0;     // Of this member's input, or of what it receives.
  LaunchId launch{};
  Origin origin;  // In a graph, its zone is that of its kernel alone.
  uint32_t group_size = 0;
  Maybe member{};  // These two count within the group.
  Maybe peer{};    // Or the root.
  CommFunction function{};
  DataType datatype{};
  Stage stage{};
  uint8_t flags = 0;

  Lane lane() const { return LaneOf(function, peer); }
  bool is_captured() const { return (origin.flags & Origin::kCaptured) != 0; }

  using E = Collective;
  static constexpr uint8_t kType = 59;
  using Stored =
      Fields<&E::time, &E::stage, &E::group, &E::group_size, &E::member, &E::sequence, &E::function,
             &E::peer, &E::datatype, &E::bytes, &E::flags, &E::launch, &E::origin>;
};

}  // namespace gpurec::event
