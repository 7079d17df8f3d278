#pragma once

#include "record/sources/cuda/scratch.h"
#include "record/sources/cuda/stamps/stamping.h"
#include "record/sources/cuda/stamps/work.h"

namespace gpurec::cuda::stamps {

// Logs each call that gives the GPU work, and puts marks and stamps round those that are due.
// Ownership: borrows all in `parts`.
// Threads: those of the program. May throw std::bad_alloc, but not between the start of a record
// and its end.
class Launches {
 public:
  struct Parts {
    const Tools& tools;
    Queues& queues;
    Cohorts& cohorts;
    Controller& controller;
    Execs& execs;
    Scratch& scratch;
  };

  explicit Launches(const Parts& parts);

  // Each answers the call.
  void Kernel(HookedCall& call);
  void Transfer(HookedCall& call);
  void Replay(HookedCall& call);

  // Of a launch whose record was begun, if `recorded`.
  void End(const Queue& queue, const event::Launch& launch, bool recorded, CUresult status,
           Time returned, event::Outcome if_taken) noexcept;

  void CountCapture(int change) {
    captures_ += change;
    Places::Forget(nullptr);
  }
  bool IsCapturing(CUstream stream) const {
    return captures_.load(std::memory_order_relaxed) > 0 && parts_.queues.IsCapturing(stream);
  }

  // When code is unloaded, after which a handle may mean another kernel.
  void ForgetKernels() {
    ++kernels_epoch_;
    Places::Forget(nullptr);
  }

 private:
  // One launch, from when its cohort is known.
  struct Submission {
    HookedCall& call;
    Queue& queue;
    Cohort& cohort;
    uint64_t bytes = 0;
    Exec* exec = nullptr;
  };

  Queue& QueueOf(HookedCall& call, CUstream stream);
  event::LaunchId NextId(Thread& thread);
  Cohort& CohortOf(const KernelLaunch& launch, const Queue& queue, event::NameId after);
  Cohort& CohortOf(const HookedCall& call, const Queue& queue, const Arguments& arguments);
  void RecordLoading(HookedCall& call);
  event::Launch Describe(const Submission& work);
  void Submit(const Submission& work);
  void IssueTicket(Thread& thread);
  void Capture(HookedCall& call, CUstream stream, event::Launch launch);

  Parts parts_;
  recorder::Recorder& recorder_ = parts_.tools.recorder;
  std::atomic<int> captures_ = 0;
  std::atomic<uint32_t> kernels_epoch_ = 0;
  std::atomic<bool> any_kernels_ = false;
  bool launches_block_;
  std::atomic<uint64_t> launch_ids_ = 0;
};

}  // namespace gpurec::cuda::stamps
