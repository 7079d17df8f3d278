#pragma once

#include "record/sources/hsa/counters/counters.h"
#include "record/sources/hsa/memory.h"
#include "record/sources/hsa/queues/queues.h"
#include "record/sources/hsa/queues/transfers.h"

namespace gpurec::hsa {

// All that belongs to one start of the runtime.
// Ownership: never destroyed, since the runtime's threads outlast OnUnload.
struct Backend {
  Backend(recorder::Recorder& recorder, const LiveTables& tables) : context(recorder, tables) {}

  // Reports the work that has ended.
  void Harvest(Queue::Holds holds = Queue::Holds::kRespect) noexcept {
    transfers.Harvest();
    queues.Harvest(holds);
  }

  Context context;
  Transfers transfers{context};
  Queues queues{context, transfers};
  Memory memory{context.recorder, context.agents};
  Counters* counters = Counters::Start(context.recorder, context.agents, queues);  // Or null.
};

// The latest. It is set before any entry is hooked.
inline constinit std::atomic<Backend*> backend = nullptr;

// Puts our functions in the runtime's tables. Each calls the one that was there.
void HookEntries(const LiveTables& tables);

// Only those that counters need, for when the source on rocprofiler-sdk records the rest.
void HookExecutables(const LiveTables& tables);

}  // namespace gpurec::hsa
