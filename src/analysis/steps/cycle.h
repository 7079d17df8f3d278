#pragma once

#include <optional>
#include <span>
#include <utility>

#include "analysis/timeline/work.h"

namespace gpurec::analysis {

// One call's work. If that was not timed, it starts and ends when it was launched.
struct Launch {
  Time time;
  Time start;
  Time end;
  const Bucket* bucket = nullptr;  // Of its first operation.
  model::Id call = 0;
  bool reads_back = false;
  bool after_wait = false;  // The host has waited for the device since the launch before.
  uint32_t ops = 1;

  const model::Name* name() const { return bucket->name; }

  // The nodes of a graph have the stacks of its capture, which say nothing of the loop.
  const model::Path* place() const { return bucket->in_graph ? nullptr : bucket->stack; }
};

// What comes once in each round: a kernel, a kernel after another, a place in the program, or a
// wait. A place stays the same when a new shape brings other kernels.
struct Anchor {
  enum class By : uint8_t { kPlace, kName, kPair, kWait };

  By by{};
  const void* what = nullptr;
  const void* before = nullptr;

  static Anchor Of(By by, const Launch& launch, const Launch* previous);

  // `previous` is null for the first of all. Of several launches from one place, the first counts.
  bool IsAt(const Launch& launch, const Launch* previous) const {
    return what != nullptr && Of(by, launch, previous) == *this;
  }

  bool operator==(const Anchor&) const = default;
};

// A series of launches that repeats. It is known by its anchor, so that rounds may differ.
struct Cycle {
  Anchor anchor;
  std::optional<Duration> pause;  // If set, it has no anchor, and so long a gap ends a round.
  size_t tail = 0;                // Launches in a round after its anchor. A wait ends one at once.
  size_t length = 0;              // Of a usual round.
  size_t first = 0;               // Where the first round begins.
  const Bucket* last = nullptr;   // What a usual round ends with.
  size_t micro_batches = 0;       // Backward passes for each update, if there are several.

  // If the anchor is a place: one by names that does as well, if any does, and its tail.
  std::optional<std::pair<Anchor, size_t>> spare;
};

// The main loop among `launches`, which are in order. Loops lie in loops, as layers do in a token
// and tokens in a request. It is the one that updates a model, or else the one whose result the
// host waits for, or else the shortest that leaves nothing out.
std::optional<Cycle> FindCycle(std::span<const Launch> launches);

}  // namespace gpurec::analysis
