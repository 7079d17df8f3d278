#include "record/sdk/streams/zone_list.h"

#include <utility>

namespace gpurec::sdk {
namespace {

using event::LossKind;

[[gnu::cold, gnu::noinline]] gpurec_status StatusOf(LossKind loss) {
  if (loss != LossKind::kDeviceFailed) return GPUREC_DROPPED;
  return FailForDevice(GPUREC_ERROR_DEVICE,
                       "a call to the device failed, and its zone is counted as lost");
}

gpurec_status Lose(const recorder::ThreadRecorder& thread, LossKind loss) {
  thread.Lose(loss, 1);
  return StatusOf(loss);
}

}  // namespace

ZoneList::ZoneList(Stream& stream, gpurec_list_kind kind)
    : stream_(stream),
      in_graph_(kind == GPUREC_LIST_GRAPH),
      zones_(&stream.memory()),
      graph_zones_(&stream.memory()),
      bound_(&stream.memory()),
      number_(stream.AddList()) {}

ZoneList::~ZoneList() {
  Empty();
  stream_.RemoveList();
}

void ZoneList::Empty() noexcept {
  events_.Empty();
  stream_.Discard(zones_);
  for (const GraphZone& zone : graph_zones_) stream_.pool().Release(zone.own);
  graph_zones_.clear();
  bound_.clear();
}

gpurec_status ZoneList::Begin(gpurec_verbosity verbosity, gpurec_site* site,
                              const gpurec_place& place, void** node) noexcept {
  const bool too_deep = ++depth_ > open_.size();
  if (!too_deep) open_[depth_ - 1] = kSkipped;
  recorder::ThreadRecorder* thread = stream_.Wants(verbosity) ? Recording() : nullptr;
  if (thread == nullptr) return GPUREC_NOT_RECORDING;
  if (too_deep) return Lose(*thread, LossKind::kZoneDepth);

  uint32_t& index = open_[depth_ - 1];
  try {
    if (!in_graph_ && place.graph == nullptr) [[likely]] {
      return BeginDirect(*thread, IdOf(site), index);
    }
    if (!in_graph_) return Fail(GPUREC_ERROR_ARGUMENT, "zones in a graph need a GPUREC_LIST_GRAPH");
    const gpurec_status status = BeginInGraph(IdOf(site), place, index);
    if (node != nullptr) *node = graph_zones_[index].begin_node;
    return status;
  } catch (const std::bad_alloc&) {
    return Lose(*thread, LossKind::kOutOfMemory);
  }
}

gpurec_status ZoneList::BeginDirect(recorder::ThreadRecorder& thread, event::SiteId site,
                                    uint32_t& index) {
  event::ZoneId parent{};
  for (size_t depth = depth_ - 1; depth-- > 0 && parent == event::ZoneId::kNone;) {
    if (open_[depth] != kSkipped) parent = zones_[open_[depth]].id;
  }
  // Made in its place: a struct that is built and then copied stalls on its own narrow stores.
  Zone& zone = zones_.emplace_back();
  zone.site = site;
  zone.depth = static_cast<uint8_t>(depth_ - 1);
  const std::optional<LossKind> loss = events_.Acquire(zone.events);
  if (loss || !stream_.Open(thread, zone, parent)) [[unlikely]] {
    stream_.pool().Release(zone.events);
    zones_.pop_back();
    return loss ? Lose(thread, *loss) : GPUREC_DROPPED;
  }
  index = static_cast<uint32_t>(zones_.size() - 1);
  return RecordEvent(zone, *zone.events.begin);
}

gpurec_status ZoneList::RecordEvent(Zone& zone, const Event& event) const {
  const gpurec_device& device = stream_.device();
  if (device.record_event(device.self, event.native) == GPUREC_OK) [[likely]] {
    return GPUREC_OK;
  }
  return StatusOf(zone.loss.emplace(LossKind::kDeviceFailed));
}

[[gnu::noinline]] gpurec_status ZoneList::BeginInGraph(event::SiteId site,
                                                       const gpurec_place& place, uint32_t& index) {
  GraphZone& zone =
      graph_zones_.emplace_back(GraphZone{.site = site, .depth = static_cast<uint8_t>(depth_ - 1)});
  index = static_cast<uint32_t>(graph_zones_.size() - 1);
  zone.loss = stream_.pool().Acquire(zone.own);
  return zone.loss ? StatusOf(*zone.loss) : AddNode(zone, place, *zone.own.begin, zone.begin_node);
}

[[gnu::noinline]] gpurec_status ZoneList::AddNode(GraphZone& zone, const gpurec_place& place,
                                                  const Event& event, void*& node) const {
  const gpurec_device& device = stream_.device();
  const bool captured = place.graph == nullptr;
  if (captured ? device.capture_event == nullptr : device.add_event_node == nullptr) {
    zone.loss = LossKind::kDeviceFailed;
    return Fail(GPUREC_ERROR_UNSUPPORTED, "this device cannot put an event in a graph in that way");
  }
  const gpurec_status status = captured
                                   ? device.capture_event(device.self, event.native, &node)
                                   : device.add_event_node(device.self, place.graph, place.after,
                                                           place.after_count, event.native, &node);
  if (status == GPUREC_OK) return status;
  node = nullptr;
  return StatusOf(zone.loss.emplace(LossKind::kDeviceFailed));
}

gpurec_status ZoneList::End(const gpurec_place& place, void** node) noexcept {
  if (depth_ == 0) [[unlikely]] {
    return Fail(GPUREC_ERROR_UNBALANCED, "the list has no open zone to end");
  }
  const uint32_t index = --depth_ < open_.size() ? open_[depth_] : kSkipped;
  if (index == kSkipped) return GPUREC_OK;
  if (!in_graph_) [[likely]] {
    Zone& zone = zones_[index];
    zone.closed = Now();
    return zone.loss ? GPUREC_OK : RecordEvent(zone, *zone.events.end);
  }
  GraphZone& zone = graph_zones_[index];
  const gpurec_status status =
      zone.loss ? GPUREC_OK : AddNode(zone, place, *zone.own.end, zone.end_node);
  if (node != nullptr) *node = zone.end_node;
  return status;
}

gpurec_status ZoneList::Prepare(void* executable) {
  RequireBalance();
  if (!in_graph_) throw Failure(GPUREC_ERROR_ARGUMENT, "only a GPUREC_LIST_GRAPH is prepared");
  stream_.Discard(zones_);  // Of a launch that was never submitted.
  if (graph_zones_.empty()) return GPUREC_OK;
  stream_.Collect(0, GPUREC_POLL, /*owner=*/true);

  recorder::ThreadRecorder* thread = Recording();
  zones_.reserve(graph_zones_.size());
  std::pmr::vector<EventPair>& bound = bound_[executable];
  bound.resize(graph_zones_.size());
  std::array<event::ZoneId, kMaxZoneDepth + 1> parents{};  // For a zone at each depth.
  gpurec_status status = GPUREC_OK;
  for (size_t index = 0; index < graph_zones_.size(); ++index) {
    const GraphZone& zone = graph_zones_[index];
    Zone run{.site = zone.site, .depth = zone.depth, .in_graph = true};
    const std::optional<LossKind> loss =
        Arm(zone, executable, thread != nullptr, bound[index], run);
    event::ZoneId innermost = parents[zone.depth];
    if (thread != nullptr && !loss && stream_.Open(*thread, run, innermost)) {
      innermost = zones_.emplace_back(run).id;
    } else {
      if (!run.borrowed) stream_.pool().Release(run.events);
      if (thread != nullptr) status = loss ? Lose(*thread, *loss) : GPUREC_DROPPED;
    }
    std::fill(parents.begin() + zone.depth + 1, parents.end(), innermost);
  }
  return status;
}

// Gives the zone's nodes events for this launch. Even one that goes unrecorded must not overwrite
// those of an earlier launch, so it gets the zone's own.
std::optional<LossKind> ZoneList::Arm(const GraphZone& zone, void* executable, bool recording,
                                      EventPair& bound, Zone& run) {
  if (zone.loss) return zone.loss;
  if (stream_.device().rebind_node == nullptr) {
    ++zone.own.begin->version;
    ++zone.own.end->version;
    run.events = zone.own;
    run.borrowed = true;
    return std::nullopt;
  }
  const std::optional<LossKind> loss =
      recording ? stream_.pool().Acquire(run.events) : std::nullopt;
  const EventPair events = run.events.begin != nullptr ? run.events : zone.own;
  const bool begun =
      Rebind(executable, zone.begin_node, *events.begin, zone.own.begin, bound.begin);
  const bool ended = Rebind(executable, zone.end_node, *events.end, zone.own.end, bound.end);
  return begun && ended ? loss : LossKind::kDeviceFailed;
}

// `bound` is what the node records now, and null for its own event.
bool ZoneList::Rebind(void* executable, void* node, Event& event, const Event* own, Event*& bound) {
  const gpurec_device& device = stream_.device();
  if (&event == own && bound == nullptr) return true;
  if (device.rebind_node(device.self, executable, node, event.native) == GPUREC_OK) {
    bound = &event != own ? &event : nullptr;
    return true;
  }
  if (bound != nullptr) stream_.pool().Retire(*bound);
  return false;
}

gpurec_status ZoneList::Submit() {
  HandOver();
  const gpurec_status status = stream_.Collect(0, GPUREC_POLL, /*owner=*/true);
  return status == GPUREC_NOT_READY ? GPUREC_OK : status;
}

gpurec_status ZoneList::Collect(gpurec_wait wait) {
  HandOver();
  return stream_.Collect(number_, wait, /*owner=*/true);
}

gpurec_status ZoneList::Clear() {
  RequireBalance();
  Empty();
  return GPUREC_OK;
}

void ZoneList::HandOver() {
  RequireBalance();
  if (in_graph_ && !zones_.empty()) {
    const Time launched = Now();
    for (Zone& zone : zones_) zone.closed = launched;
  }
  events_.Empty();
  stream_.Submit(number_, zones_);
}

void ZoneList::RequireBalance() const {
  if (depth_ > 0) {
    throw Failure(GPUREC_ERROR_UNBALANCED, "the list has an open zone; end that first");
  }
}

}  // namespace gpurec::sdk
