#pragma once

#include <deque>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <tuple>
#include <vector>

#include "read/model/catalog.h"

// Zones on streams, as the work of a device that no backend recorded.
namespace gpurec::analysis {

// What is kept of a zone's row until it can be put in order.
struct StreamZone {
  Time start;  // One with no times starts and ends when it was issued.
  Time end;
  Time issued_from;
  Time issued;
  Time closed;  // Time::min() if that is not known.
  model::Id id = 0;
  const model::Name* name = nullptr;
  const model::Path* frame = nullptr;
  const model::Path* nest = nullptr;
  const model::Process* process = nullptr;
  const model::Device* device = nullptr;
  const model::Name* stream_name = nullptr;
  event::StreamId stream{};
  uint32_t thread = 0;
  bool timed = false;
  bool is_work = false;
  bool is_outermost = false;
};

// A time in which one zone was the innermost on its stream.
struct ZonePiece {
  const StreamZone& zone;
  Time start;
  Time end;
  Time launched;     // These two are of the last zone that the host began before it.
  model::Id launch;  // From 1.
  Duration held;     // Its first part, if the host took most of it to say what came next.
  bool resumes;      // The zone has had a piece before.
};

// Cuts the zones of each stream into pieces that do not overlap, and that cover all their time. It
// goes by their times, so a graph's zones lie inside a zone round its launch. Memory is bounded.
// Threads: one at a time.
class ZoneCutter {
 public:
  // Any may be empty. The first two are only for zones that stand for work.
  struct Listener {
    std::function<void(const ZonePiece&)> on_piece;

    // Zones that have no times, or no rows, may have run then.
    std::function<void(const model::Process&, const model::Device*, Time, Time)> on_unknown;

    // With its time outside inner zones, and the part of that which was held.
    std::function<void(const StreamZone&, Duration own, Duration held)> on_end;
  };

  static constexpr size_t kMostWaiting = size_t{1} << 18;

  // Past `most_waiting` zones, the older half is cut whether or not it may be.
  explicit ZoneCutter(Listener listener, size_t most_waiting = kMostWaiting)
      : listener_(std::move(listener)), most_waiting_(most_waiting) {}

  void Add(const model::Zone& zone);

  // A backend has recorded work of this process, so zones that ended before it was seen are none.
  void NoteWork(const model::Process& process, const model::Device* device);

  // For a gap of lost zones.
  void Add(const model::Gap& gap);

  // Cuts what starts before `time`, and returns the time before which no piece is still to come.
  Time Settle(Time time);

  // Whether the listener may yet hear of zones that have been added for this process.
  bool Holds(const model::Process& process) const;

  // For one that has ended and is not held.
  void Forget(const model::Process& process);

 private:
  struct Open {
    StreamZone zone;
    Duration own{};
    Duration held{};
    bool has_piece = false;
  };

  // Work that is not known was issued between these times, and so ran before the next outermost
  // zone that was issued after them.
  struct Unknown {
    Time from;
    Time until;
  };

  struct Lane {
    std::vector<Open> open;  // Each ends before the one that precedes it.
    Time at;                 // How far it has been cut.
    Time launched;
    model::Id launch = 0;
    std::optional<Unknown> unknown;
  };

  struct StartsLater {
    bool operator()(const StreamZone& one, const StreamZone& other) const {
      return std::tie(one.start, other.end, one.id) > std::tie(other.start, one.end, other.id);
    }
  };

  using Place = std::pair<const model::Process*, const model::Device*>;
  using LaneKey = std::tuple<Place, event::StreamId, const model::Name*>;

  void CutNext();
  void CloseUntil(Lane& lane, Time time) const;
  void CutUntil(Lane& lane, Time time, Time given) const;
  void Close(Lane& lane) const;
  void PassLosses(const StreamZone& zone);
  void TellUnknown(const Place& place, Time start, Time end) const;

  Listener listener_;
  size_t most_waiting_;
  std::priority_queue<StreamZone, std::vector<StreamZone>, StartsLater> waiting_;
  std::map<const model::Process*, size_t> waiting_of_;
  std::map<LaneKey, Lane> lanes_;
  std::map<const model::Process*, std::deque<Unknown>> losses_;
  std::set<Place> places_;    // Where zones have stood for work.
  std::set<Place> recorded_;  // Where a backend has seen some. A null device is any of a process.
  model::Id launches_ = 0;
};

}  // namespace gpurec::analysis
