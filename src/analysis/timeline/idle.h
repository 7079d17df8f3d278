#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/timeline/work.h"

// Why a device had nothing to do.
namespace gpurec::analysis {

// How a call of this name can hold up a device: kSync, kCopyCall, kAllocating or kInDriver.
std::optional<Charge> ChargeForCall(std::string_view name);

// Whether it gives the GPU work or waits for it, as against setting things up or tearing them down.
bool DrivesTheGpu(std::string_view call);

bool NamesALoader(const model::Name* zone);

// A stretch of a host's time that may explain a gap on a device.
struct HostSpan {
  Time start;
  Time end;
  const model::Name* name = nullptr;
  const Bucket* bucket = nullptr;  // Of a wait. A zone has none.
  uint32_t process = 0;
};

// One part of a gap.
struct Blame {
  Time start;
  Time end;
  const Bucket* bucket = nullptr;
};

// What the hosts of one device were doing, kept until the device's work has been read that far.
// Ownership: borrows `buckets`.
class HostLog {
 public:
  // A shorter zone explains no gap, and a copy or an allocation that is quicker has not blocked.
  static constexpr Duration kShortestZone = std::chrono::microseconds(100);
  static constexpr Duration kShortestBlocking = std::chrono::microseconds(25);

  // The least time that a call with this charge must take to explain a gap.
  static constexpr Duration ShortestFor(Charge charge) {
    if (charge == Charge::kSync) return {};
    return charge == Charge::kInDriver ? kShortestZone : kShortestBlocking;
  }

  static constexpr size_t kRowsNeverTrimmed = 4096;

  struct Gap {
    Time start;
    event::StreamId stream{};  // Of the work that ended then.
    bool between_steps = false;
  };

  explicit HostLog(Buckets& buckets) : buckets_(&buckets) {}

  void Add(const HostSpan& span);

  // Work that has no times was launched at `time`, or may have been from then on.
  void AddUntimed(Time time);

  // Copies what `other` knows of one process.
  void Merge(const HostLog& other, uint32_t process);

  size_t size() const { return waits_.size() + zones_.size() + untimed_.size(); }

  // False once it has had more than it can keep or search, so that a cause may be wrong.
  bool exact() const { return exact_; }

  // Must be called after adding, before the functions below.
  void Sort();

  // Whether work with no times was launched before `next`, and after the work last asked about.
  bool TakeUntimedBefore(const Work& next) {
    return !untimed_.empty() && untimed_.front() <= next.launched && TakeUntimed(next.launched);
  }

  // Appends the parts of the gap that `next` ends, in order. Gaps must come in order too.
  void Explain(const Gap& gap, const Work& next, std::vector<Blame>& parts);

  // Forgets the oldest of what ended before `time`, if there is much of it.
  void Trim(Time time);

 private:
  bool TakeUntimed(Time until);
  const Bucket* Late(const Gap& gap, const Work& next);
  const Bucket* Queued(const Gap& gap, const Work& next);
  const model::Name* ZoneDuring(Time start, const Work& next);

  Buckets* buckets_;
  std::deque<HostSpan> waits_;  // These two by their ends.
  std::deque<HostSpan> zones_;
  std::deque<Time> untimed_;
  Time asked_until_ = Time::min();
  bool exact_ = true;
};

}  // namespace gpurec::analysis
