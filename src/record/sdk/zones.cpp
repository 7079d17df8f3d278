// Zones, marks and counters on the host.

#include "record/sdk/boundary.h"

using namespace gpurec;
using namespace gpurec::sdk;

namespace {

template <class Event>
gpurec_status RecordAt(gpurec_site* site, Event event, event::LossKind loss) {
  recorder::ThreadRecorder* thread = Recording();
  if (thread == nullptr) return GPUREC_NOT_RECORDING;
  event.site = IdOf(site);
  event.time = Now();
  return thread->Append(&recorder::ThreadWriters::zones, event, loss) ? GPUREC_OK : GPUREC_DROPPED;
}

}  // namespace

gpurec_zone gpurec_zone_begin(gpurec_site* site) {
  recorder::ThreadRecorder* thread = Recording();
  if (thread == nullptr) [[unlikely]] {
    return 0;
  }
  return static_cast<gpurec_zone>(thread->BeginZone(IdOf(site), ProcessRecorder::Get().clock()));
}

gpurec_status gpurec_zone_end(gpurec_zone zone) {
  if (zone == 0) [[unlikely]] {
    return GPUREC_OK;
  }
  // Even if recording has stopped, the zone must leave the thread's stack.
  recorder::ThreadRecorder* thread = ProcessRecorder::Thread();
  if (thread != nullptr && thread->EndZone(event::ZoneId{zone}, Now())) [[likely]] {
    return GPUREC_OK;
  }
  return Fail(GPUREC_ERROR_UNBALANCED,
              "that zone is not the innermost that is open on this thread; end zones once, in "
              "order, on the thread that began them");
}

gpurec_zone gpurec_range_begin(gpurec_site* site) {
  return Recording() != nullptr ? ProcessRecorder::Get().annotations().Start(IdOf(site)) : 0;
}

void gpurec_range_end(gpurec_zone range) {
  if (range != 0) ProcessRecorder::Get().annotations().End(range);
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
