#if __has_include(<nvml.h>)
#include "record/sources/nvml/health.h"

#include <algorithm>

namespace gpurec::nvml {
namespace {

using event::Ailment;
using event::Throttle;

constexpr auto kRowsPeriod = std::chrono::minutes(1);

// A GPU at its power limit is held back many times a second.
constexpr auto kPauseInThrottling = std::chrono::seconds(10);

constexpr int kMostErrorsAtOnce = 256;

}  // namespace

Health::Health(void* library, nvmlDevice_t device)
    : device_(device),
      wait_(FindFunction<decltype(nvmlEventSetWait_v2)>(library, "nvmlEventSetWait_v2")),
      get_rows_(
          FindFunction<decltype(nvmlDeviceGetRemappedRows)>(library, "nvmlDeviceGetRemappedRows")) {
  const auto create = FindFunction<decltype(nvmlEventSetCreate)>(library, "nvmlEventSetCreate");
  const auto enrol =
      FindFunction<decltype(nvmlDeviceRegisterEvents)>(library, "nvmlDeviceRegisterEvents");
  if (create == nullptr || enrol == nullptr || wait_ == nullptr || create(&set_) != NVML_SUCCESS) {
    set_ = nullptr;
    return;
  }
  // One at a time, since a GPU with no ECC refuses them all otherwise.
  for (const auto type : {nvmlEventTypeXidCriticalError, nvmlEventTypeSingleBitEccError,
                          nvmlEventTypeDoubleBitEccError}) {
    enrol(device, static_cast<unsigned long long>(type), set_);
  }
}

std::vector<event::DeviceEvent> Health::Take(Throttle throttle, Time now) {
  Events events;
  if (set_ != nullptr) TakeErrors(events);
  if (!events.empty()) rows_due_ = std::min<Time>(rows_due_, now + std::chrono::seconds(1));
  if (get_rows_ != nullptr && now >= rows_due_) {
    rows_due_ = now + kRowsPeriod;
    TakeRows(events);
  }
  TakeThrottling(throttle, now, events);
  return events;
}

void Health::TakeErrors(Events& events) {
  for (int count = 0; count < kMostErrorsAtOnce; ++count) {
    nvmlEventData_t data{};
    const nvmlReturn_t status = wait_(set_, &data, 0);
    if (status == NVML_ERROR_GPU_IS_LOST) {
      events.push_back({.kind = Ailment::kLost});
      set_ = nullptr;
    }
    if (status != NVML_SUCCESS) return;
    const bool is_xid = data.eventType == nvmlEventTypeXidCriticalError;
    Ailment kind = is_xid ? Ailment::kXid : Ailment::kEccUncorrected;
    if (data.eventType == nvmlEventTypeSingleBitEccError) kind = Ailment::kEccCorrected;
    const auto alike = std::ranges::find_if(events, [&](const event::DeviceEvent& each) {
      return each.kind == kind && (!is_xid || each.value == data.eventData);
    });
    if (alike == events.end()) {
      events.push_back({.value = is_xid ? data.eventData : 1, .kind = kind});
    } else if (!is_xid) {
      ++alike->value;
    }
  }
}

// Rows that were replaced before the run are no news.
void Health::TakeRows(Events& events) {
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (get_rows_(device_, &correctable, &uncorrectable, &pending, &failed) != NVML_SUCCESS) return;
  const unsigned rows = correctable + uncorrectable;
  if (const unsigned before = std::exchange(rows_, rows).value_or(rows); rows > before)
    events.push_back({.value = rows - before, .kind = Ailment::kRowsRemapped});
  if (pending != 0) events.push_back({.kind = Ailment::kRemapPending});
  if (failed != 0) events.push_back({.kind = Ailment::kRemapFailed});
}

void Health::TakeThrottling(Throttle throttle, Time now, Events& events) {
  for (const auto& [cause, kind] : {std::pair(Throttle::kPower, Ailment::kThrottledByPower),
                                    {Throttle::kHeat, Ailment::kThrottledByHeat},
                                    {Throttle::kHardware, Ailment::kThrottledByHardware}}) {
    if ((static_cast<uint32_t>(throttle) & static_cast<uint32_t>(cause)) == 0) continue;
    const auto [last, is_first] = last_throttled_.try_emplace(cause, now);
    if (now - std::exchange(last->second, now) > kPauseInThrottling || is_first)
      events.push_back({.kind = kind});
  }
}

}  // namespace gpurec::nvml
#endif
