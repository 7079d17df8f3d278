#pragma once

#include <queue>
#include <span>
#include <vector>

#include "analysis/timeline/host_log.h"

namespace gpurec::analysis {

// A time in which a device ran nothing that was timed.
struct Gap {
  Time start;
  Time last_launch;          // Of the work before it.
  event::StreamId stream{};  // Of the work that ended at its start.
  bool between_steps = false;
};

// Cuts the gaps of one device by what its host was doing. The parts of a gap add up to it.
// Ownership: borrows `buckets` and `host`.
class GapCutter {
 public:
  GapCutter(Buckets& buckets, HostLog& host) : buckets_(buckets), host_(host) {}

  // `rest` begins with the work that ends the gap. Gaps must come in order.
  void Cut(const Gap& gap, std::span<const Work> rest, std::vector<Blame>& parts);

  // For a gap in which work may have run that has no times. Only where the host has just waited for
  // the device and then makes a slow call is that known to be idle. `untimed` are those launches.
  void CutUntimed(const Gap& gap, const Work& next, std::span<const Time> untimed,
                  std::vector<Blame>& parts);

  // Work that has no length may have run in this time, so no gap in it is idle. Past `most` of
  // them, the first ones become one.
  void AddBlindSpot(Time start, Time end, size_t most);

  // Takes them out of the parts of the gap that ends at `until`.
  void CarveBlindSpots(Time until, std::vector<Blame>& parts);
  bool HasBlindSpotsAfter(Time time) const { return !blind_spots_.empty() || blind_until_ > time; }

 private:
  void CutLaunch(const HostSpan& launch, std::span<const Work> rest, std::vector<Blame>& parts);
  void SetRecorderApart(const Gap& gap, const Work& next, std::vector<Blame>& parts);
  void CarveScratch(const Gap& gap, const Work& next, std::vector<Blame>& parts);
  const Bucket* Queued(const Gap& gap, const Work& next);

  Buckets& buckets_;
  HostLog& host_;
  Time at_;  // How far the gap at hand has been cut.

  using Stretch = std::pair<Time, Time>;
  std::priority_queue<Stretch, std::vector<Stretch>, std::greater<>> blind_spots_;
  Time blind_until_ = Time::min();
};

}  // namespace gpurec::analysis
