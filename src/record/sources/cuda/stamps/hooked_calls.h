#pragma once

#include <set>

#include "record/sources/common/per_thread.h"
#include "record/sources/cuda/memory.h"
#include "record/sources/cuda/stamps/launches.h"

namespace gpurec::cuda::stamps {

// Takes the program's calls from the hooks, records them, and passes them on to the driver.
// Ownership: borrows all its arguments, and must never be destroyed.
// Threads: those of the program.
class HookedCalls {
 public:
  HookedCalls(Tools& tools, Queues& queues, Cohorts& cohorts, Controller& controller);

  // As hooks::Handler. The driver gets the call whatever becomes of its record.
  int Take(uint32_t index, hooks::Function target, const hooks::Words& words);

  // For a launch that went the express way, and has failed or stalled. Gives back `status`.
  [[gnu::cold, gnu::noinline]] CUresult EndExpress(Thread& thread, Time began,
                                                   CUresult status) noexcept;

 private:
  void NoteFailure(CUresult status);
  void Record(HookedCall& call);
  bool WantsAStack(const HookedCall& call) const;
  bool Begin(const HookedCall& call, const Queue* queue, const Arguments& arguments);
  Queue* QueueOf(HookedCall& call, const Arguments& arguments);
  void Before(HookedCall& call, const Arguments& arguments);
  void After(HookedCall& call, const Arguments& arguments, Queue* queue);
  void AfterWait(HookedCall& call, Queue* queue);
  void FollowLifetimes(const HookedCall& call);
  void EndEarlierContext();
  void EndContexts(const std::function<bool(const Context&)>& ends);

  Tools& tools_;
  recorder::Recorder& recorder_ = tools_.recorder;
  const ApiEntry* entries_ = ApiTable().data();
  sources::PerThread<Thread> threads_;
  Queues& queues_;
  Controller& controller_;
  Launches launches_;
  std::array<std::atomic<event::NameId>, hooks::kCalls> names_{};
  Execs execs_;
  Scratch scratch_{tools_.driver, recorder_};
  MemoryCalls memory_;
  std::atomic<bool> faulted_ = false;
  std::mutex mutex_;
  std::set<CUcontext> created_;  // Any other context is, or goes with, its device's primary one.
};

}  // namespace gpurec::cuda::stamps
