#include "record/sdk/streams/stream.h"

#include "record/sdk/observer.h"
#include "record/sdk/state.h"

namespace gpurec::sdk {
namespace {

using event::LossKind;
using event::OpState;

constexpr size_t kDefaultMaxEvents = 16384;

constinit std::atomic<uint64_t> streams_made = 0;

bool IsOverwritten(const Zone& zone) {
  return zone.events.begin->version != zone.begin_version ||
         zone.events.end->version != zone.end_version;
}

}  // namespace

Stream::Stream(OwnedDevice device, const gpurec_stream_options& options, HostMemory memory)
    : device_(std::move(device)),
      memory_(std::move(memory)),
      name_(options.name != nullptr ? options.name : "", &memory_),
      number_(++streams_made),
      verbosity_(options.verbosity),
      pool_(device_.api, memory_, options.max_events != 0 ? options.max_events : kDefaultMaxEvents),
      submitted_(&memory_),
      waiting_(&memory_),
      clock_(device_.api, [] { return Now(); }) {
  if (verbosity_ == GPUREC_VERBOSITY_OFF || Recording() == nullptr) return;
  for (int anchor = 0; anchor < 3; ++anchor) clock_.Calibrate(/*may_use_stream=*/true);
}

Stream::~Stream() {
  Collect(0, GPUREC_POLL, /*owner=*/false);
  for (Batch& batch : waiting_) Discard(batch.zones);
}

uint64_t Stream::AddList() {
  ++lists_;
  return ++lists_made_;
}

bool Stream::Open(recorder::ThreadRecorder& thread, Zone& zone, event::ZoneId parent) {
  event::NameId name = name_id_.load(std::memory_order_acquire);
  if (name == event::NameId::kNone && !name_.empty()) [[unlikely]] {
    name_id_ = name = ProcessRecorder::Get().InternLabel(name_);
  }
  zone.begin_version = zone.events.begin->version.load(std::memory_order_relaxed);
  zone.end_version = zone.events.end->version.load(std::memory_order_relaxed);
  zone.id = thread.NextZoneId();
  const auto [gpu, stream] = identity_.Get();
  const event::GpuZoneBegin begin{.id = zone.id,
                                  .parent = parent,
                                  .site = zone.site,
                                  .stream = stream,
                                  .stream_name = name,
                                  .device = gpu,
                                  .time = Now(),
                                  .in_graph = uint8_t{zone.in_graph}};
  return thread.Append(&recorder::ThreadWriters::zones, begin, LossKind::kZoneRingFull);
}

void Stream::Submit(uint64_t list, Zones& zones) {
  if (zones.empty()) return;
  std::pmr::list<Batch> one(&memory_);
  one.push_back({.list = list, .zones = Zones(&memory_)});
  one.back().zones.reserve(zones.size());  // The list gets this, and is likely to need it again.
  one.back().zones.swap(zones);
  const std::scoped_lock lock(submitted_mutex_);
  submitted_.splice(submitted_.end(), one);
}

void Stream::Discard(Zones& zones) noexcept {
  for (const Zone& zone : zones) {
    Close(zone, {.id = zone.id, .state = zone.loss ? OpState::kLost : OpState::kUntimed});
  }
  zones.clear();
}

gpurec_status Stream::Collect(uint64_t list, gpurec_wait wait, bool owner) noexcept {
  std::unique_lock collecting(collecting_, std::defer_lock);
  if (wait == GPUREC_WAIT) {
    collecting.lock();
  } else if (!collecting.try_lock()) {
    return GPUREC_NOT_READY;
  }
  {
    const std::scoped_lock lock(submitted_mutex_);
    waiting_.splice(waiting_.end(), submitted_);
  }
  if (owner && !waiting_.empty()) clock_.Calibrate(/*may_use_stream=*/true);

  gpurec_status status = GPUREC_OK;
  for (auto at = waiting_.begin(); at != waiting_.end();) {
    const auto batch = at++;
    if (list != 0 && batch->list != list) continue;
    if (!IsReady(*batch, wait)) return GPUREC_NOT_READY;
    const gpurec_status clock = clock_.Prepare(wait);
    if (clock == GPUREC_NOT_READY) return clock;
    if (!Resolve(batch->zones, clock == GPUREC_OK)) {
      status = FailForDevice(GPUREC_ERROR_DEVICE,
                             "a call to the device failed, and its zones are counted as lost");
    }
    waiting_.erase(batch);
  }
  return status;
}

bool Stream::IsReady(Batch& batch, gpurec_wait wait) const {
  const auto ask = wait == GPUREC_WAIT ? device().wait_event : device().query_event;
  for (; batch.ready < batch.zones.size(); ++batch.ready) {
    Zone& zone = batch.zones[batch.ready];
    if (zone.loss || IsOverwritten(zone)) continue;
    // In a graph, nothing but the caller's edges puts the begin first.
    for (const Event* event : {zone.events.end, zone.events.begin}) {
      const gpurec_status status = ask(device().self, event->native);
      if (status == GPUREC_NOT_READY && wait != GPUREC_WAIT) return false;
      if (status != GPUREC_OK) zone.loss = LossKind::kDeviceFailed;
    }
  }
  return true;
}

// False if the device failed for any.
bool Stream::Resolve(Zones& zones, bool calibrated) {
  EventClock::Cursor cursor = calibrated ? clock_.Start() : EventClock::Cursor();
  bool failed = false;
  for (Zone& zone : zones) {
    if (!calibrated && !zone.loss) zone.loss = LossKind::kDeviceFailed;
    zone.result = Measure(zone, cursor);
    failed |= zone.loss == LossKind::kDeviceFailed;
  }
  TellObserver(zones);
  // Only now, since the cursor may rest on any of their events.
  for (const Zone& zone : zones) Close(zone, zone.result);
  return !failed;
}

event::GpuZoneEnd Stream::Measure(Zone& zone, EventClock::Cursor& cursor) const {
  const event::GpuZoneEnd lost{.id = zone.id, .state = OpState::kLost};
  if (zone.loss) return lost;
  // A graph's own event may be overwritten at any moment, so no other zone is measured from it.
  EventClock::Cursor moved = cursor;
  const std::optional<Time> start = clock_.Read(moved, zone.events.begin->native);
  const std::optional<Time> end = clock_.Read(moved, zone.events.end->native);
  if (IsOverwritten(zone)) {
    zone.loss = LossKind::kReplayOverwritten;
  } else if (!start || !end) {
    zone.loss = LossKind::kDeviceFailed;
  } else {
    if (!zone.borrowed) cursor = moved;
    return {.start = *start,
            .end = std::max(*start, *end),
            .id = zone.id,
            .state = OpState::kDone,
            .closed = zone.closed};
  }
  return lost;
}

void Stream::TellObserver(const Zones& zones) const {
  if (!observer::wants.gpu_zones) return;
  const std::scoped_lock lock(State::Get().mutex);
  auto left = std::ranges::count_if(zones, [](const Zone& zone) { return !zone.loss; });
  std::array<uint8_t, kMaxZoneDepth> open{};  // The depths of the zones that it has as open.
  uint32_t depth = 0;
  for (const Zone& zone : zones) {
    while (depth > 0 && open[depth - 1] >= zone.depth) --depth;
    if (zone.loss) continue;
    observer::TellGpuZone({.context = number_,
                           .context_name = name_.c_str(),
                           .start_ns = ToNs(zone.result.start),
                           .end_ns = ToNs(zone.result.end),
                           .depth = depth,
                           .last = uint32_t{--left == 0}},
                          zone.site);
    open[depth++] = zone.depth;
  }
}

void Stream::Close(const Zone& zone, const event::GpuZoneEnd& end) noexcept {
  if (recorder::ThreadRecorder* thread = Recording()) {
    // A zone counts as one, even if its end finds no room either.
    thread->Append(&recorder::ThreadWriters::results, end,
                   zone.loss ? LossKind::kUnknown : LossKind::kZoneEndRingFull);
    if (zone.loss) thread->Lose(*zone.loss, 1);
  }
  if (!zone.borrowed) pool_.Release(zone.events);
}

}  // namespace gpurec::sdk
