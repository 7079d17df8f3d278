#include "record/sdk/streams/event_clock.h"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

namespace gpurec::sdk {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr auto kAnchorPeriod = milliseconds(10);
constexpr auto kLongestWatch = microseconds(50);

// An event has its time this long before a query can see it.
constexpr auto kVisibility = microseconds(1);

// A float of milliseconds steps by 15 ns here.
constexpr Duration kNear = milliseconds(250);

// No process runs for ten years. A device that says so is wrong, and must not overflow a time.
constexpr Duration kLongest = std::chrono::hours(10 * 365 * 24);

std::optional<int64_t> Elapsed(const gpurec_device& device, void* from, void* to) {
  int64_t ns = 0;
  const bool ok = device.elapsed_ns(device.self, from, to, &ns) == GPUREC_OK;
  if (!ok || ns > kLongest.count() || ns < -kLongest.count()) return std::nullopt;
  return ns;
}

}  // namespace

EventClock::~EventClock() {
  for (void* event : {anchor_, next_anchor_}) {
    if (event != nullptr) device_.destroy_event(device_.self, event);
  }
}

void EventClock::Calibrate(bool may_use_stream) {
  if (pending_) Watch({});
  // The first use of a stream is slow, so the first few anchors come at once.
  const bool due = count_ < 3 || now_() >= launched_ + kAnchorPeriod;
  if (pending_ || !due || !Launch(may_use_stream)) return;
  Watch(device_.record_idle != nullptr ? Duration(kLongestWatch) : Duration());
}

gpurec_status EventClock::Prepare(gpurec_wait wait) {
  Calibrate(/*may_use_stream=*/count_ == 0);
  if (count_ == 0 && pending_ && wait == GPUREC_WAIT) {
    device_.wait_event(device_.self, next_anchor_);
    Watch({});
  }
  if (count_ > 0) return GPUREC_OK;
  return pending_ && wait != GPUREC_WAIT ? GPUREC_NOT_READY : GPUREC_ERROR_DEVICE;
}

bool EventClock::Launch(bool may_use_stream) {
  const auto record = device_.record_idle != nullptr ? device_.record_idle : device_.record_event;
  if (device_.record_idle == nullptr && !may_use_stream) return false;
  if (next_anchor_ == nullptr && device_.create_event(device_.self, &next_anchor_) != GPUREC_OK) {
    next_anchor_ = nullptr;
    return false;
  }
  earliest_ = launched_ = now_();
  pending_ = record(device_.self, next_anchor_) == GPUREC_OK;
  return pending_;
}

void EventClock::Watch(Duration patience) {
  const Time deadline = now_() + patience;
  for (Time asked = now_();; asked = now_()) {
    const gpurec_status status = device_.query_event(device_.self, next_anchor_);
    if (status != GPUREC_NOT_READY) {
      pending_ = false;
      if (status == GPUREC_OK) Accept(now_());
      return;
    }
    earliest_ = std::max(earliest_, asked - kVisibility);
    if (asked >= deadline) return;
  }
}

void EventClock::Accept(Time latest) {
  int64_t device_ns = 0;
  if (count_ > 0) {
    const std::optional<int64_t> step = Elapsed(device_, anchor_, next_anchor_);
    device_ns = anchors_[count_ - 1].device_ns + step.value_or(0);
    if (step.value_or(0) <= 0 || device_ns > kLongest.count()) return;
  }
  const sources::DeviceNs reading{static_cast<uint64_t>(device_ns)};
  fit_.Observe(reading, earliest_, latest);
  if (count_ == anchors_.size()) {  // The older half is thinned out, so history reaches far back.
    const size_t quarter = count_ / 4;
    for (size_t index = 1; index < quarter; ++index) anchors_[index] = anchors_[2 * index];
    std::copy(anchors_.begin() + static_cast<ptrdiff_t>(2 * quarter), anchors_.end(),
              anchors_.begin() + static_cast<ptrdiff_t>(quarter));
    count_ -= quarter;
  }
  anchors_[count_++] = {.device_ns = device_ns, .host = fit_.ToHost(reading)};
  std::swap(anchor_, next_anchor_);
}

std::optional<Time> EventClock::Read(Cursor& cursor, void* event) const {
  const std::optional<int64_t> step = Elapsed(device_, cursor.event, event);
  if (!step || std::abs(cursor.device_ns + *step) > kLongest.count()) return std::nullopt;
  const int64_t device_ns = cursor.device_ns + *step;
  if (std::abs(*step) > kNear.count()) cursor = {.event = event, .device_ns = device_ns};
  return ToHost(device_ns);
}

Time EventClock::ToHost(int64_t device_ns) const {
  const std::span anchors = std::span(anchors_).first(count_);
  const auto after = std::ranges::upper_bound(anchors, device_ns, {}, &Anchor::device_ns);
  const Anchor& from = after == anchors.end() ? anchors.back() : *after;
  const Duration back(from.device_ns - device_ns);
  if (after == anchors.begin() || after == anchors.end()) return from.host - back;

  // The later anchor knows more. What the earlier adds is the drift between them, if it can be
  // that.
  const Anchor& before = *std::prev(after);
  const auto length = static_cast<double>(from.device_ns - before.device_ns);
  constexpr double kMaxDrift = sources::DeviceClock::kMaxDriftPpm * 1e-6;
  const double drift = (static_cast<double>((from.host - before.host).count()) / length) - 1;
  const double correction =
      std::abs(drift) <= kMaxDrift ? drift * static_cast<double>(back.count()) : 0;
  return from.host - back - Duration(static_cast<int64_t>(correction));
}

}  // namespace gpurec::sdk
