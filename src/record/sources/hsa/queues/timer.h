#pragma once

#include <amd_hsa_signal.h>

#include "record/sources/hsa/queues/timebase.h"

namespace gpurec::hsa {

// A completion signal of ours, used again and again, into which a GPU writes the times of a kernel.
// It is polled, so it raises no interrupt and takes none of the few events that a process may have.
// Ownership: must go before the runtime does, and not while work still holds it.
// Threads: one at a time.
class Timer {
 public:
  Timer() = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() {
    if (signal_.handle != 0) next.core.hsa_signal_destroy_fn(signal_);
  }

  hsa_signal_t signal() const { return signal_; }

  // Readies it for one piece of work. False if the runtime has no signal to give.
  bool Arm() {
    if (signal_.handle == 0) [[unlikely]] {
      if (next.amd.hsa_amd_signal_create_fn(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal_) !=
          HSA_STATUS_SUCCESS) {
        return false;
      }
    }
    // Or work that gets no times would have those of the work before it.
    fields().start_ts = fields().end_ts = 0;
    next.core.hsa_signal_silent_store_relaxed_fn(signal_, 1);
    return true;
  }

  bool HasFired() const { return next.core.hsa_signal_load_scacquire_fn(signal_) < 1; }

  Ticks OfDispatch(hsa_agent_t agent) const {
    hsa_amd_profiling_dispatch_time_t time{};
    if (fields().start_ts != 0 && fields().end_ts != 0) {
      next.amd.hsa_amd_profiling_get_dispatch_time_fn(agent, signal_, &time);
    }
    return {time.start, time.end};
  }

 private:
  // The handle is the address of what the GPU reads and writes.
  amd_signal_t& fields() const {
    return *reinterpret_cast<amd_signal_t*>(signal_.handle);  // NOLINT(performance-no-int-to-ptr)
  }

  hsa_signal_t signal_{};
};

}  // namespace gpurec::hsa
