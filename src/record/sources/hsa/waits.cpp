#include "record/sources/hsa/waits.h"

#include <utility>

namespace gpurec::hsa {
namespace {

constexpr uint64_t kShortWaitsInASecond = 1000;
constexpr auto kAtOnce = std::chrono::microseconds(100);

struct TimedOut {
  uint64_t signal = 0;
  Time start;
  Time end;
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is constant.
constinit thread_local TimedOut latest_try;

}  // namespace

Wait::Wait(Context& context, hsa_signal_t signal, uint64_t timeout_ticks) noexcept
    : recorder_(context.recorder),
      signal_(signal),
      is_short_(timeout_ticks <= context.timebase.ticks_per_second() / kShortWaitsInASecond) {
  static constinit std::atomic<event::NameId> name{};
  const TimedOut before = std::exchange(latest_try, {});
  if (!admitted_) return;
  if (name == event::NameId::kNone) name = recorder_.Intern("hsa_signal_wait");
  call_ = {.time = recorder_.clock().Now(), .call = name, .origin = recorder_.Here()};
  if (before.signal == signal.handle && call_.time - before.end < kAtOnce)
    call_.time = before.start;
  if (!is_short_) begun_ = recorder_.Begin(call_);
}

void Wait::End(bool satisfied) noexcept {
  const Time now = recorder_.clock().Now();
  if (admitted_ && is_short_) {
    if (satisfied) {
      begun_ = recorder_.Begin(call_);
    } else {
      latest_try = {signal_.handle, call_.time, now};
    }
  }
  if (begun_) recorder_.End({.time = now, .outcome = event::Outcome::kOk});
}

bool Satisfies(hsa_signal_value_t seen, hsa_signal_condition_t condition,
               hsa_signal_value_t value) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return seen == value;
    case HSA_SIGNAL_CONDITION_NE: return seen != value;
    case HSA_SIGNAL_CONDITION_LT: return seen < value;
    default: return seen >= value;
  }
}

}  // namespace gpurec::hsa
