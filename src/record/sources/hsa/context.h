#pragma once

#include <atomic>
#include <mutex>

#include "record/sources/common/sampler.h"
#include "record/sources/hsa/agents.h"
#include "record/sources/hsa/queues/kernels.h"
#include "record/sources/hsa/queues/program_signals.h"

namespace gpurec::hsa {

// What the parts of the backend share from a start of the runtime to its shutdown.
// Threads: any, but as `results` says.
struct Context {
  Context(recorder::Recorder& into, const LiveTables& tables)
      : recorder(into), has_scratch_events(tables.has_scratch_events()) {}

  // Launches and streams go on counting if the runtime is started again.
  static inline constinit std::atomic<uint64_t> launches = 0;
  static event::LaunchId NewLaunch() { return event::MakeLaunchId(event::Api::kHsa, ++launches); }
  static event::StreamId NewStream() {
    static constinit std::atomic<uint32_t> streams = 0;
    return event::StreamId{++streams};
  }

  static constexpr std::string_view kTimedByAnother =
      "some GPU work is untimed: another profiler in the process, such as rocprofv3 or "
      "torch.profiler, has taken its times from ROCm; run one profiler at a time";

  recorder::Recorder& recorder;
  bool has_scratch_events;
  Agents agents{recorder};
  Kernels kernels{recorder};
  ProgramSignals program_signals;
  sources::Sampler sampler{&recorder.settings().budget_ppm, Clock::ReadTicks()};

  // Held to take results, and never across a call that can wait. A kernel's launch takes it only
  // if a copy still holds the same signal. It guards what follows, the times in `program_signals`,
  // the copies in flight and the reader's side of every queue.
  std::mutex results;
  Timebase timebase{recorder};
  bool shut_down = false;
};

}  // namespace gpurec::hsa
