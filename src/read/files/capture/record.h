#pragma once

#include <cstdint>

#include "read/files/parse/stamp.h"
#include "trace/event/values.h"

namespace gpurec::imports {

// Numbers a thread in its Capture. With kUnknown, work goes to the process that launched it.
enum class ThreadId : uint32_t { kUnknown = 0 };

enum class Kind : uint8_t {
  kZone,
  kRange,  // A zone that need not nest in the others of its thread.
  kFrame,  // A function, while it is on the stack.
  kGpuZone,
  kCall,
  kOp,
  kSync,  // Tells the call with the same `link` its stream.
  kMark,
  kStep,
  kCounter,
  kAlloc,
  kFree,
  kAllocFailure,
  kScratch,
  kCollective,  // A range round its call. `extra` is its CommShape.
  kEnd,         // Of the latest zone or range that began with the same `link`.
};

// One thing that happened, in a form that is the same for every format and small enough to sort.
struct Record {
  Stamp start = kNever;
  Stamp end = kNever;

  // What joins records: a call to its operations, or the two ends of a zone or an allocation.
  // Scratch has its flags here.
  uint64_t link = 0;

  // Bytes; a counter's bits; how many operations a call launched; or what ForwardStacks packs.
  uint64_t amount = 0;

  ThreadId thread{};
  uint32_t subject = 0;  // A name for a call or an operation, a pool for memory, or else a site.
  uint32_t extra = 0;    // A zone's stack, an operation's Shape, a call's status, or a ScratchOp.
  event::StreamId stream{};
  uint32_t tie = 0;     // Orders records with equal keys. Until Join, a launch's place in the file.
  uint16_t device = 0;  // From 1.
  Kind kind{};
  event::OpKind op{};
  event::OpState state = event::OpState::kDone;
  event::Outcome outcome{};
  event::Memory source{};
  event::Memory destination{};
  uint32_t track = 0;  // The process that a Chrome file shows GPU work under, from 1.
};

static_assert(sizeof(Record) == 64);

}  // namespace gpurec::imports
