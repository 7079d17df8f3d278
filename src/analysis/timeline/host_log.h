#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "analysis/timeline/calls.h"
#include "analysis/timeline/sample_log.h"
#include "read/model/sdk_rows.h"

namespace gpurec::analysis {

// A call, a zone or a wait for scratch memory, which may bear on a device.
struct HostSpan {
  Time start;
  Time end;
  const model::Name* name = nullptr;  // Of a zone.
  const Bucket* bucket = nullptr;     // Of all but a zone.
  const Bucket* place = nullptr;      // Of a zone, if it is known: only its origin matters.
  model::Id call = 0;
  uint64_t event = 0;  // That the call records or waits for.
  uint32_t process = 0;
  uint32_t thread = 0;  // Of a zone.
  event::StreamId stream{};
  CallRole role{};
  bool loads_data = false;  // The zone is a data loader's.

  // No call was recorded, but memory was pinned at `end`. It began at `start` at the earliest.
  bool inferred = false;
};

// One part of a stretch of time, and what it is charged to.
struct Blame {
  Time start;
  Time end;
  const Bucket* bucket = nullptr;
  model::Id call = 0;
  const HostSpan* span = nullptr;  // Valid until the log is next added to, sorted or trimmed.
};

// The host's time from one launch to the next.
struct Lull {
  Time start;
  const Work* next = nullptr;
  const HostSpan* launch = nullptr;  // The call that launched `next`, if the log has it.
  bool between_steps = false;
};

// What the hosts of one device were doing, kept until the device's work has been read that far.
// Ownership: borrows `buckets`.
class HostLog {
 public:
  // A shorter zone explains no gap, and a copy or an allocation that is quicker has not blocked.
  static constexpr Duration kShortestZone = model::Zone::kShortestPlaced;
  static constexpr Duration kShortestBlocking = std::chrono::microseconds(25);
  static constexpr Duration kSlowCall = std::chrono::microseconds(100);

  // A longer time between calls is work on the host, and not the cost of a launch.
  static constexpr Duration kLongestLaunch = std::chrono::microseconds(500);

  // A wait may seem to return this long before its work ends, as the two clocks differ.
  static constexpr Duration kClockSlack = std::chrono::microseconds(10);

  static constexpr size_t kRowsNeverTrimmed = 4096;

  explicit HostLog(Buckets& buckets) : buckets_(&buckets) {}

  void Add(const HostSpan& span);
  void Add(const SampledSpan& span) { exact_ &= samples_.Add(span); }

  // Work that has no times was launched at `time`, or may have been from then on.
  void AddUntimed(Time time);

  // Copies what `other` knows of one process.
  void Merge(const HostLog& other, uint32_t process);

  size_t size() const {
    return calls_.size() + scratch_.size() + zone_count_ + untimed_.size() + samples_.size();
  }

  // False once it has had more than it can keep or search, so that a cause may be wrong.
  bool exact() const { return exact_; }

  // Must be called after adding, before the functions below.
  void Sort();

  // When work with no times was launched before `time`, and after the time last asked about. The
  // result is valid until the next call.
  std::span<const Time> TakeUntimedBefore(Time time) {
    if (untimed_.empty() || untimed_.front() > time) [[likely]] {
      return {};
    }
    return TakeUntimed(time);
  }

  // Null if that call was too quick to be kept.
  const HostSpan* LaunchOf(const Work& work) { return FindLaunch(work); }

  // A call that blocks for a result is a wait like any other, and the wait that completes a larger
  // copy is part of that copy. Only the operation tells which it was.
  void ChargeWaitsFor(const Work& copy);

  // Appends the parts of a lull that lie between two times, in order and with no time left out. A
  // call that only records or awaits an event is a part of no length.
  void Cut(const Lull& lull, Time from, Time to, std::vector<Blame>& parts);

  // Cuts a time by the innermost zone that the thread of `work` was in, which is each part's
  // `span`. The result is valid until the next call.
  std::span<const Blame> ZonesOfThread(Time start, Time end, const Work& work);

  bool StaysInAZone(Time start, Time end, const Work& work) {
    const std::span<const Blame> zones = ZonesOfThread(start, end, work);
    return zones.size() == 1 && zones.front().span != nullptr;
  }

  // The waits for scratch memory that end after `time`, by their ends. Times must not go back.
  const std::deque<HostSpan>& ScratchAfter(Time time);

  // Whether the host began to wait for the device between these times.
  bool WaitsBetween(Time from, Time to);

  // The wait in a lull that seems to have returned just before the device ran dry, at `time`, or
  // just then. Null if there is none.
  const HostSpan* WaitThatEndedEarly(const Lull& lull, Time time);

  // Forgets the oldest of what ended before `time`, if there is much of it.
  void Trim(Time time);

 private:
  std::span<const Time> TakeUntimed(Time until);
  size_t FirstFrom(Time time);
  HostSpan* FindLaunch(const Work& work);
  struct Cutting;
  void AddBetween(Cutting& cutting, Time end, const HostSpan* before);
  void AddSampled(Cutting& cutting, Time end, const HostSpan* before, const model::Name* loader);
  void PlaceInZones(const Work& next, size_t first, std::vector<Blame>& parts);
  bool IsRecordedToo(size_t inferred) const;
  const Bucket* Between(const Lull& lull, const Blame& part, Duration length,
                        const HostSpan* before, const model::Name* loader);
  template <class Visit>
  void ForEachNear(const std::deque<HostSpan>& zones, Time start, Time end, Time last_end,
                   Visit visit);
  const HostSpan* LoaderDuring(Time start, Time end, uint32_t process);
  const model::Name* ZoneDuring(Time start, Time end, uint32_t process);

  Buckets* buckets_;
  std::vector<HostSpan> calls_;   // By their starts.
  size_t cursor_ = 0;             // Where FirstFrom last found one.
  std::deque<HostSpan> scratch_;  // These two by their ends.

  // By the least length in each, so that a search for a long zone need not pass the short ones.
  // Those of data loaders are apart, under zero.
  std::map<Duration, std::deque<HostSpan>> zones_;
  size_t zone_count_ = 0;
  bool has_placed_zones_ = false;
  std::vector<Blame> zones_of_thread_;
  SampleLog samples_;
  std::deque<Time> untimed_;
  std::vector<Time> taken_;
  Time asked_until_ = Time::min();
  bool exact_ = true;
};

}  // namespace gpurec::analysis
