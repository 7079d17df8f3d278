#include "backends/cuda/timing.h"

#include <array>
#include <thread>

#include "recorder/guest.h"

namespace gpurec::cuda {
namespace {

constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

Timing::State After(Timing::State state) { return Timing::State{static_cast<uint32_t>(state) + 1}; }

}  // namespace

// With the device's own buffers in host memory, finished kernels keep their times after a fault.
void Timing::SetAttributes(bool ours) const noexcept {
  for (const auto attribute : {CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                               CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED}) {
    auto value = uint8_t{ours};
    size_t size = sizeof(value);
    cupti_.set_attribute(attribute, &size, &value);
  }
}

void Timing::Stop() noexcept {
  while (!IsOff(Want(false))) std::this_thread::yield();  // A launch was still switching.
  SetAttributes(false);  // The next tool does not zero its buffers.
}

void Timing::Start(bool on) {
  SetAttributes(true);
  // Once they have been on, every launch is a little slower for good.
  if (!on) return;
  for (const auto kind : kKinds)
    cupti_.Check(cupti_.enable_activity(kind), "switch on kernel timing");
  state_ = After(After(state()));
}

Timing::State Timing::Switch(State from) noexcept {
  if ((!IsOn(from) && !IsOff(from)) || !state_.compare_exchange_strong(from, After(from)))
    return from;
  const recorder::SignalBlock for_cuptis_threads;
  // If this fails, the launches that get no result are counted as lost.
  for (const auto kind : kKinds)
    (IsOn(from) ? cupti_.disable_activity : cupti_.enable_activity)(kind);
  return state_ = After(After(from));
}

}  // namespace gpurec::cuda
