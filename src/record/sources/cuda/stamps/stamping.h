#pragma once

#include "record/sources/cuda/stamps/execs.h"
#include "record/sources/cuda/stamps/hooked_call.h"

namespace gpurec::cuda::stamps {

inline bool TakesAConfig(const ApiEntry& entry) {
  return entry.id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
         entry.id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz;
}

// Gives one launch a mark, or else stamps, and charges what that costs.
// Ownership: borrows all its arguments, for the length of one call.
// Threads: the one that makes the call, when no other is launching into the same stream.
class Stamping {
 public:
  Stamping(const Tools& tools, Controller& controller, Station& station, Queue& queue)
      : tools_(tools), controller_(controller), station_(station), queue_(queue) {}

  // Ahead of the launch, where it waits for nothing that the launch would not. May throw
  // std::bad_alloc.
  bool Mark(const event::Launch& launch);

  // False if the launch cannot be sampled now. `exec` is null unless it is a replay, and is locked.
  // May throw std::bad_alloc.
  bool Prepare(const event::Launch& launch, Cohort& cohort, Exec* exec);

  // How many results the sample will give.
  uint32_t ops() const {
    return sample_.twin ? static_cast<uint32_t>(sample_.twin->nodes.size()) : 1;
  }

  // Answers the call. True if the sample is good.
  bool Run(HookedCall& call);
  Time returned() const { return sample_.returned; }
  bool twin_failed() const { return twin_failed_; }

  // Hands the sample to the harvest. True if a calibration is due. May throw std::bad_alloc.
  bool Finish(bool good);

 private:
  bool RunTwin(HookedCall& call);
  bool RunBetweenStamps(HookedCall& call);
  bool Close(const Stamper::Lease& from, uint64_t mark) const;
  Duration Unblocked(Duration on_host) const;

  const Tools& tools_;
  Controller& controller_;
  Station& station_;
  Queue& queue_;
  Exec* exec_ = nullptr;
  Sample sample_;
  Duration
      in_call_{};  // Of the time since the sample began, what the program would have spent anyway.
  bool closed_ = false;
  bool twin_failed_ = false;
};

}  // namespace gpurec::cuda::stamps
