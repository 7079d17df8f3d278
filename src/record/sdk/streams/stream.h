#pragma once

#include <list>
#include <string>
#include <vector>

#include "record/sdk/boundary.h"
#include "record/sdk/streams/device.h"
#include "record/sdk/streams/event_clock.h"
#include "record/sdk/streams/event_pool.h"
#include "record/sdk/streams/identity.h"

namespace gpurec::sdk {

constexpr size_t kMaxZoneDepth = 64;

// One run of a zone on the device.
struct Zone {
  EventPair events;
  uint32_t begin_version = 0;
  uint32_t end_version = 0;
  event::ZoneId id{};
  event::SiteId site{};
  uint8_t depth = 0;
  bool in_graph = false;
  bool borrowed = false;  // Its events are a graph's own.
  std::optional<event::LossKind> loss;
  Time closed;               // As in event::GpuZoneEnd.
  event::GpuZoneEnd result;  // Once it is collected.
};

using Zones = std::pmr::vector<Zone>;

// The tracing context of one stream: its events, its clock, and the zones that wait for their
// times. Ownership: owns the device. Threads: any. A collection holds no lock that recording takes
// while it calls the device.
class Stream {
 public:
  Stream(OwnedDevice device, const gpurec_stream_options& options, HostMemory memory);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const gpurec_device& device() const { return device_.api; }
  HostMemory& memory() { return memory_; }
  StreamIdentity& identity() { return identity_; }
  EventPool& pool() { return pool_; }
  bool Wants(gpurec_verbosity level) const {
    return level > GPUREC_VERBOSITY_OFF && level <= verbosity_;
  }

  // Each list has a number, from 1, and the stream must outlive it.
  uint64_t AddList();
  void RemoveList() { --lists_; }
  bool has_lists() const { return lists_ > 0; }

  // Puts a zone in the trace, with no times yet, and notes the versions of its events. False if it
  // was dropped.
  bool Open(recorder::ThreadRecorder& thread, Zone& zone, event::ZoneId parent);

  // Takes the zones. Throws std::bad_alloc, and then leaves them.
  void Submit(uint64_t list, Zones& zones);

  // Leaves them untimed, and `zones` empty.
  void Discard(Zones& zones) noexcept;

  // `list` is 0 for all. `owner` says that the caller may put work on the stream.
  gpurec_status Collect(uint64_t list, gpurec_wait wait, bool owner) noexcept;

 private:
  struct Batch {
    uint64_t list;
    Zones zones;
    size_t ready = 0;  // How many are known to be.
  };

  bool IsReady(Batch& batch, gpurec_wait wait) const;
  bool Resolve(Zones& zones, bool calibrated);
  event::GpuZoneEnd Measure(Zone& zone, EventClock::Cursor& cursor) const;
  void TellObserver(const Zones& zones) const;
  void Close(const Zone& zone, const event::GpuZoneEnd& end) noexcept;

  OwnedDevice device_;
  HostMemory memory_;
  std::pmr::string name_;
  std::atomic<event::NameId> name_id_{};
  StreamIdentity identity_{device_.api, name_};
  uint64_t number_;
  gpurec_verbosity verbosity_;
  EventPool pool_;
  std::atomic<uint64_t> lists_made_ = 0;
  std::atomic<uint64_t> lists_ = 0;

  std::mutex submitted_mutex_;
  std::pmr::list<Batch> submitted_;

  std::mutex collecting_;  // Guards the rest.
  std::pmr::list<Batch> waiting_;
  EventClock clock_;
};

}  // namespace gpurec::sdk
