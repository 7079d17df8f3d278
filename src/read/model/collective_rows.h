#pragma once

#include <map>

#include "read/model/rows.h"
#include "trace/event/collective_events.h"

// The rows that say what ranks ask of each other. rows.h has the rules for them.
namespace gpurec::model {

using event::CommFunction;

// One process's place in a group of ranks, which NCCL calls a communicator.
struct Seat {
  uint64_t group = 0;  // 0 if unknown, as is the next.
  uint32_t size = 0;
  event::Maybe member{};

  auto operator<=>(const Seat&) const = default;
};

// What a rank asked for. The members of a group must agree on it.
struct CommCall {
  std::optional<uint64_t> bytes;  // Of its input, or of what it receives.
  event::Maybe peer{};            // Or the root. It counts within the group.
  CommFunction function{};
  event::DataType datatype{};

  event::Lane lane() const { return event::LaneOf(function, peer); }
  bool operator==(const CommCall&) const = default;
};

// One member's part in a collective, or one end of a message.
struct Collective {
  const Process* process = nullptr;
  Seat seat;
  CommCall call;
  uint64_t sequence = 0;  // In its lane, from 1. 0 if unknown.
  bool counted = false;   // That is from where the recording began, and not from the group's start.
  bool unlaunched = false;  // The trace ends before its call has launched it.
  Time called;
  Origin origin;

  // Of its kernel, or of the graph that has that if only the graph has a row. Blank for none.
  Id op = 0;
  const Name* kernel = nullptr;
  const Device* device = nullptr;
  event::StreamId stream{};
  Time launched;
  OpState state{};
  std::optional<Time> start;  // Both only if the kernel itself was timed.
  std::optional<Time> end;

  using Times = event::Fields<&Collective::called, &Collective::launched, &Collective::start,
                              &Collective::end>;
};

// How far a process had got in a group when its trace ended.
struct Membership {
  const Process* process = nullptr;
  Seat seat;
  std::map<event::Lane, uint64_t> reached;  // The last sequence of each, if that is not `counted`.
};

}  // namespace gpurec::model
