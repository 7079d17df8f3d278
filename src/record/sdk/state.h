#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/sdk/boundary.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C ABI names it.
struct gpurec_pool {
  std::string name;
  gpurec_level level;
  gpurec::event::PoolId id;
  std::unordered_map<const void*, gpurec::event::AllocationId> live;  // kNone if it was dropped.
};

namespace gpurec::sdk {

// The events of one family that wait for a flush.
template <class Public>
struct Waiting {
  size_t capacity = 0;
  std::vector<Public> events;
  uint64_t dropped = 0;
};

// What the SDK keeps for the whole process, apart from the session's own sink.
// Ownership: never destroyed.
// Threads: under `mutex`, which is taken before the recorder's and is held across fork.
struct State {
  static State& Get() noexcept;

  // Ids start again from 1.
  void StartNextSession();

  // Sets gpurec_switches from the members. Once nothing records, frees go unseen, so it forgets
  // what is allocated.
  void Publish();

  std::mutex mutex;
  bool in_session = false;  // One that the program started.
  bool session_pool_level = false;
  uint64_t sessions = 0;
  uint64_t allocations = 0;  // In the life of the process. The trace has these numbers.
  uint64_t earlier_allocations = 0;
  uint64_t events = 0;       // The latest id in this session,
  uint64_t kept_events = 0;  // and the highest that has left its family other than by a clear.
  std::map<std::tuple<std::string, gpurec_level, gpurec_gpu>, gpurec_pool> pools;
  Waiting<gpurec_queue_event> queue_events;
  Waiting<gpurec_memory_event> memory_events;
};

// Flushes both families, waiting while a collector makes room, and counts what is left as lost.
void DrainEvents(State& state);

}  // namespace gpurec::sdk
