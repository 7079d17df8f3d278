// Zones, marks and counters on the host.

#include <algorithm>

#include "record/sdk/boundary.h"
#include "record/sdk/observer.h"

using namespace gpurec;
using namespace gpurec::sdk;

namespace {

// Set in the handle of a zone that the observer saw begin. That then matches no open zone's id, so
// its end leaves the plain path with no test of its own.
constexpr gpurec_zone kObserved = gpurec_zone{1} << 63;

event::ZoneId WithoutFlag(gpurec_zone zone) { return event::ZoneId{zone & ~kObserved}; }

bool IsRecordingUnobserved() {
  return (GPUREC_SWITCHES & (GPUREC_SWITCH_RECORDING | observer::kSwitchHostZones)) ==
         GPUREC_SWITCH_RECORDING;
}

template <class Event>
gpurec_status RecordAt(gpurec_site* site, Event event, event::LossKind loss) {
  recorder::ThreadRecorder* thread = Recording();
  if (thread == nullptr) return GPUREC_NOT_RECORDING;
  event.site = IdOf(site);
  event.time = Now();
  observer::Tell(event);
  return thread->Append(&recorder::ThreadWriters::zones, event, loss) ? GPUREC_OK : GPUREC_DROPPED;
}

// These two are kept apart, so that a plain zone does not pay for their frames.
[[gnu::noinline]] gpurec_zone BeginAnyZone(gpurec_site* site) noexcept {
  recorder::ThreadRecorder* thread = Recording();
  if (thread == nullptr) return 0;
  const event::SiteId id = IdOf(site);
  const event::ZoneId zone = thread->BeginZone(id, Now());
  const bool observed = zone != event::ZoneId::kNone && observer::TellHostBegin(zone, id);
  return static_cast<gpurec_zone>(zone) | (observed ? kObserved : 0);
}

[[gnu::noinline]] gpurec_status EndAnyZone(gpurec_zone zone) noexcept {
  if (zone == 0) return GPUREC_OK;
  // Even if recording has stopped, the zone must leave the thread's stack.
  recorder::ThreadRecorder* thread = ProcessRecorder::Thread();
  if (thread != nullptr) {
    const bool innermost = thread->EndZone(WithoutFlag(zone), Now());
    observer::TellHostEnds(*thread);
    if (innermost) return GPUREC_OK;
  }
  return Fail(GPUREC_ERROR_UNBALANCED,
              "that zone is not the innermost that is open on this thread; end zones once, in "
              "order, on the thread that began them");
}

}  // namespace

gpurec_zone gpurec_zone_begin(gpurec_site* site) {
  recorder::ThreadRecorder* thread = ProcessRecorder::ConnectedThread();
  const event::SiteId id = KnownIdOf(site);
  const Clock& clock = ProcessRecorder::Get().clock();
  if (IsRecordingUnobserved() && thread != nullptr && id != event::SiteId::kNone &&
      thread->CanBeginPlainly() && clock.reads_counter()) [[likely]] {
    return static_cast<gpurec_zone>(thread->BeginPlainly(id, clock.Now()));
  }
  return BeginAnyZone(site);
}

gpurec_status gpurec_zone_end(gpurec_zone zone) {
  recorder::ThreadRecorder* thread = ProcessRecorder::ConnectedThread();
  const Clock& clock = ProcessRecorder::Get().clock();
  if (zone != 0 && thread != nullptr && thread->CanEndPlainly(event::ZoneId{zone}) &&
      clock.reads_counter()) [[likely]] {
    thread->EndPlainly(clock.Now());
    return GPUREC_OK;
  }
  return EndAnyZone(zone);
}

gpurec_zone gpurec_range_begin(gpurec_site* site) {
  if (Recording() == nullptr) return 0;
  const event::SiteId id = IdOf(site);
  const gpurec_zone range = ProcessRecorder::Get().annotations().Start(id);
  observer::TellRangeBegin(range, id);
  return range;
}

void gpurec_range_end(gpurec_zone range) {
  if (range == 0) return;
  ProcessRecorder::Get().annotations().End(range);
  observer::TellRangeEnd(range);
}

gpurec_status gpurec_zone_request(gpurec_zone zone, const char* id) {
  recorder::ThreadRecorder* thread = zone != 0 ? Recording() : nullptr;
  if (thread == nullptr) return GPUREC_NOT_RECORDING;
  if (id == nullptr || *id == '\0') return Fail(GPUREC_ERROR_ARGUMENT, "a request needs an id");
  const std::string_view whole(id);
  const event::ZoneRequest request{WithoutFlag(zone),
                                   whole.substr(0, event::ZoneRequest::kMaxBytes)};
  const bool is_nested =
      std::ranges::count(thread->zones(), request.zone, &recorder::OpenZone::id) > 0;
  ProcessRecorder& recorder = ProcessRecorder::Get();
  if (!is_nested && !recorder.IsOpen(request.zone)) {
    return Fail(GPUREC_ERROR_UNBALANCED,
                "a request needs a zone that is open on this thread, or an open range");
  }
  if (request.id.size() < whole.size()) thread->Lose(event::LossKind::kNameCut, 1);
  const bool stored = is_nested ? thread->Append(&recorder::ThreadWriters::zones, request,
                                                 event::LossKind::kRequestRingFull)
                                : recorder.AddToRange(request);
  return stored ? GPUREC_OK : GPUREC_DROPPED;
}

gpurec_status gpurec_save(gpurec_site* site) {
  if (Recording() == nullptr || !ProcessRecorder::Get().settings().saves_on_call)
    return GPUREC_NOT_RECORDING;
  return RecordAt(site, event::Mark{.kind = event::MarkKind::kSave},
                  event::LossKind::kMarkRingFull);
}

gpurec_status gpurec_mark(gpurec_site* site) {
  return RecordAt(site, event::Mark{.kind = event::MarkKind::kMark},
                  event::LossKind::kMarkRingFull);
}

gpurec_status gpurec_step(gpurec_site* site) {
  return RecordAt(site, event::Mark{.kind = event::MarkKind::kStep},
                  event::LossKind::kMarkRingFull);
}

gpurec_status gpurec_counter(gpurec_site* site, double value) {
  return RecordAt(site, event::CounterValue{.value = value}, event::LossKind::kValueRingFull);
}
