#pragma once

#include <memory>

#include "base/clock.h"
#include "record/ring/directory.h"
#include "record/ring/holding_writer.h"
#include "record/ring/thread_writer.h"

namespace gpurec::recorder {

// A ring that a collector reads: that of `gpurec run`, or that of a session's own sink. Its plain
// writers are for the events that a process has in one order.
// Threads: under the ProcessRecorder's lock, except for Lose and the shared writers.
struct Channel {
  void Lose(event::LossKind kind, uint64_t count) const noexcept {
    ring::CountLoss(mapped.ring, kind, count, clock.Now());
  }

  ring::MappedRing mapped;
  Clock clock;
  uint64_t serial = 0;  // No other has it, here or in the process that this was forked from.
  size_t defined = 0;   // How many of the process's definitions it has.
  ring::RingWriter definitions{mapped.ring, ring::Family::kDefinitions, 0};
  ring::RingWriter counters{mapped.ring, ring::Family::kCounters, 0};
  ring::RingWriter memory{mapped.ring, ring::Family::kMemory, 0};
  ring::HoldingWriter queue_events{mapped.ring, ring::Family::kQueueEvents};
  ring::HoldingWriter memory_events{mapped.ring, ring::Family::kMemoryEvents};
  ring::SharedWriter zones{mapped.ring, ring::Family::kZones};
  ring::SharedWriter calls{mapped.ring, ring::Family::kCalls};
  ring::SharedWriter results{mapped.ring, ring::Family::kOps};
};

// One thread's writers into one channel.
// Ownership: shares the channel, so its memory stays for as long as the thread might write to it.
struct ThreadWriters {
  // A writer whose begins and ends nest.
  struct Nested {
    ring::ThreadWriter writer;
    __uint128_t opened =
        0;  // In a copy: which of the open scopes found room, the innermost lowest.
  };

  std::shared_ptr<Channel> channel;
  uint32_t thread;
  Nested zones{{channel->zones, thread}};
  Nested calls{{channel->calls, thread}};
  Nested results{{channel->results, thread}};
};

}  // namespace gpurec::recorder
