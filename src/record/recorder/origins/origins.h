#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "record/recorder/open_zone.h"
#include "record/recorder/origins/stacks.h"
#include "trace/event/origin_events.h"

namespace gpurec::recorder {

// Says where one thread is: its stack and its zones. A framework's worker adds its
// own to those of the thread that waits for it.
// Threads: the owning thread only. May throw std::bad_alloc.
class alignas(64) Origins {
 public:
  Origins() = default;
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;
  ~Origins() { EndWait(); }

  // How the names of workers begin. For a source, as it is made. Borrows `prefix`.
  static void NameWorkers(std::string_view prefix);

  // Gives the stack of the forward operator whose backward pass this thread runs, or kNone. For a
  // source, once it can.
  using ForwardFinder = event::PathId (*)();
  static void SetForwardFinder(ForwardFinder finder);

  // This thread runs an operator that will have a backward pass. Returns its stack.
  event::PathId NoteForward();

  event::Origin Here(std::span<OpenZone> zones);

  // A range that this thread started is its zone, until it ends, whenever no other is open.
  void NoteRange(event::ZoneId id, event::SiteId site);

  // Whether any thread does as below.
  static bool AnyWaits();

  // This thread waits for workers. It is harmless if the end is never told.
  void BeginWait(std::span<OpenZone> zones);
  void EndWait() noexcept;

 private:
  event::Origin Inherited(const Interpreter* interpreter);
  bool IsNamedWorker();
  bool IsWorker(const Interpreter* interpreter);
  void AddZones(event::Origin& origin, std::span<OpenZone> zones);
  void AddRange(event::Origin& origin);

  std::vector<OpenZone> ranges_;
  std::optional<bool> named_worker_;
  std::optional<bool> began_natively_;
  bool waiting_ = false;
  event::PathId forward_{};      // The last that was noted.
  event::PathId outer_zones_{};  // What the paths in the open zones were built on.
  Stacks stacks_;                // Last, so that what a launch reads of both lies together.
};

}  // namespace gpurec::recorder
