#pragma once

#include "record/sources/hsa/context.h"

namespace gpurec::hsa {

// Records one wait for a signal as a call. HIP first spins for some microseconds, and then either
// sleeps or goes on without the work. So a short try that times out is no call by itself, and
// counts towards a wait that follows at once on the same signal.
// Ownership: borrows `context`. Lives on the stack, around the wait.
class Wait {
 public:
  Wait(Context& context, hsa_signal_t signal, uint64_t timeout_ticks) noexcept;

  void End(bool satisfied) noexcept;

 private:
  recorder::Recorder& recorder_;
  hsa_signal_t signal_;
  bool is_short_;
  bool admitted_ = recorder_.Admits();
  bool begun_ = false;
  event::Call call_;
};

bool Satisfies(hsa_signal_value_t seen, hsa_signal_condition_t condition, hsa_signal_value_t value);

}  // namespace gpurec::hsa
