#pragma once

#include <array>
#include <map>

#include "record/sdk/streams/stream.h"

namespace gpurec::sdk {

// The zones of one command buffer, from their begin to their submission.
// Ownership: borrows `stream`.
// Threads: one at a time.
class ZoneList {
 public:
  ZoneList(Stream& stream, gpurec_list_kind kind);
  ZoneList(const ZoneList&) = delete;
  ZoneList& operator=(const ZoneList&) = delete;
  ~ZoneList();

  Stream& stream() const { return stream_; }

  // `place` and `node` are for a graph's list.
  gpurec_status Begin(gpurec_verbosity verbosity, gpurec_site* site, const gpurec_place& place,
                      void** node) noexcept;
  gpurec_status End(const gpurec_place& place, void** node) noexcept;

  // These throw Failure or std::bad_alloc.
  gpurec_status Prepare(void* executable);
  gpurec_status Submit();
  gpurec_status Collect(gpurec_wait wait);
  gpurec_status Clear();

 private:
  static constexpr uint32_t kSkipped = UINT32_MAX;

  // A zone in a graph. Its own events are what its nodes record until they are given others.
  struct GraphZone {
    EventPair own;
    void* begin_node = nullptr;
    void* end_node = nullptr;
    event::SiteId site{};
    uint8_t depth = 0;
    std::optional<event::LossKind> loss;  // Every replay's.
  };

  gpurec_status BeginDirect(recorder::ThreadRecorder& thread, event::SiteId site, uint32_t& index);
  gpurec_status RecordEvent(Zone& zone, const Event& event) const;
  gpurec_status BeginInGraph(event::SiteId site, const gpurec_place& place, uint32_t& index);
  gpurec_status AddNode(GraphZone& zone, const gpurec_place& place, const Event& event,
                        void*& node) const;
  std::optional<event::LossKind> Arm(const GraphZone& zone, void* executable, bool recording,
                                     EventPair& bound, Zone& run);
  bool Rebind(void* executable, void* node, Event& event, const Event* own, Event*& bound);
  void Empty() noexcept;
  void HandOver();
  void RequireBalance() const;

  Stream& stream_;
  bool in_graph_;
  EventsAhead events_{stream_.pool()};
  Zones zones_;  // Not yet submitted.
  std::pmr::vector<GraphZone> graph_zones_;
  std::pmr::map<void*, std::pmr::vector<EventPair>> bound_;  // What each executable's nodes record.
  std::array<uint32_t, kMaxZoneDepth> open_{};               // Indexes, or kSkipped.
  size_t depth_ = 0;                                         // May be beyond `open_`.
  uint64_t number_;
};

}  // namespace gpurec::sdk
