#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "read/model/catalog.h"

namespace gpurec::analysis {

// One rank's call of a collective, or of a message.
struct Arrival {
  // Whether it was under way when its trace ended.
  enum class Pending : uint8_t {
    kNo,
    kMaybe,  // Under a budget: nothing has shown it to be over.
    kYes,
  };

  const model::Process* process = nullptr;
  model::Seat seat;
  model::CommCall call;
  uint64_t sequence = 0;
  Time called;
  Time launched;
  const model::Path* stack = nullptr;
  const model::Name* kernel = nullptr;
  model::Id op = 0;
  event::StreamId stream{};
  Pending pending{};
  Duration waited{};  // From its call to the end of its trace, if it is pending.
};

// What the ranks last called, and how far each got. Those of several readings may be joined.
struct Roll {
  // Where the thread that drives a process was last seen to stall.
  struct Sighting {
    const model::Process* process = nullptr;
    const model::Path* stack = nullptr;
  };

  std::vector<Arrival> arrivals;
  std::vector<model::Membership> memberships;  // Only where no call can be missing from the trace.
  std::vector<Sighting> sightings;
};

// Keeps the calls that a hang or a mismatch would lie in as rows pass, in bounded memory.
class RollKeeper {
 public:
  void Add(const model::Collective& row);
  void Add(const model::Gap& gap);
  void Add(const model::HostSample& sample);

  // Takes out of the set the processes that it still needs.
  void Spare(std::set<const model::Process*>& processes);

  // `now` is the time on the trace's clock, if it is live.
  Roll Finish(const model::Catalog& catalog, std::optional<Time> now = std::nullopt) const;

 private:
  struct Process {
    std::map<model::Seat, std::deque<Arrival>> recent;
    Time last_call;
    Time paused_until;
    model::HostSample stall;
  };
  using CallKey = std::pair<uint64_t, uint64_t>;  // A group and a sequence.

  void Compare(const Arrival& arrival);

  std::map<const model::Process*, Process> processes_;
  Time latest_;

  // The collectives that some members have yet to call, the oldest first.
  std::map<CallKey, std::vector<Arrival>> open_;
  std::deque<CallKey> open_order_;
  size_t open_arrivals_ = 0;

  std::map<uint64_t, std::vector<Arrival>> mismatches_;  // The first of each group.
};

// Whether members may call a collective so.
bool Agree(const model::CommCall& one, const model::CommCall& other);

}  // namespace gpurec::analysis
