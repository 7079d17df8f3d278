#include "read/files/capture/join/join.h"

#include <utility>

#include "read/files/capture/join/launches.h"

namespace gpurec::imports {
namespace {

// The most zones that are open on one track.
constexpr size_t kMaxHeld = size_t{1} << 16;

constexpr Flaw kStrayEnd{Harm::kLeftOut, "ends of zones that never began were skipped"};
constexpr Flaw kNoFree{Harm::kMended,
                       "allocations have no free, and end when their address is used again"};

class Pairs {
 public:
  Pairs(Capture& capture, const Timebase& timebase)
      : capture_(capture), timebase_(timebase), older_bytes_(capture.pool_count() + 1) {}

  // Records come by track or address, in order of time.
  void Take(int64_t track, const Record& record) {
    if (track != track_) Flush();
    track_ = track;
    if (!timebase_.Holds(record.start)) {
      capture_.remarks.Count(kNoStart);
    } else if (record.kind == Kind::kAlloc) {
      TakeAlloc(record);
    } else if (record.kind == Kind::kFree) {
      TakeFree(record);
    } else if (record.kind != Kind::kEnd) {
      open_.push_back(record);
      if (open_.size() > kMaxHeld) {
        Close(kNever);
        ++unheld_;
      }
    } else if (unheld_ > 0) {
      --unheld_;
    } else if (!open_.empty()) {
      Close(record.start);
    } else {
      capture_.remarks.Count(kStrayEnd);
    }
  }

  void Finish() {
    Flush();
    // What was live throughout is known only by its total.
    for (uint32_t number = 1; number < older_bytes_.size(); ++number) {
      const Capture::Pool& pool = capture_.pool(number);
      if (pool.bytes_before <= older_bytes_[number]) continue;
      AddOlder({.amount = pool.bytes_before - older_bytes_[number],
                .thread = pool.thread,
                .subject = number});
    }
  }

 private:
  void Flush() {
    while (!open_.empty()) Close(kNever);
    unheld_ = 0;
    live_ = 0;
    used_ = false;
  }

  void Close(Stamp end) {
    Record zone = open_.back();
    open_.pop_back();
    zone.end = end;
    zone.tie = static_cast<uint32_t>(open_.size());
    capture_.by_time.Add({TimeKey(zone), zone});
  }

  void TakeAlloc(Record alloc) {
    if (live_ != 0) {
      capture_.remarks.Count(kNoFree);
      TakeFree(
          {.start = alloc.start, .thread = alloc.thread, .tie = alloc.tie, .kind = Kind::kFree});
    }
    used_ = true;
    live_ = ++allocations_;
    AddAlloc(TimeKey(alloc), alloc, live_);
  }

  void TakeFree(Record free) {
    if (!used_ && free.amount > 0) {  // It was allocated before the trace began.
      Accumulate(older_bytes_[free.subject], free.amount);
      live_ = AddOlder(free);
    }
    used_ = true;
    free.link = std::exchange(live_, 0);
    if (free.link != 0) capture_.by_time.Add({TimeKey(free), free});
  }

  uint64_t AddOlder(Record alloc) {
    alloc.kind = Kind::kAlloc;
    alloc.start = kNever;
    AddAlloc(kAtTheStart, alloc, ++allocations_);
    return allocations_;
  }

  // An allocation has no end, so its address goes there.
  void AddAlloc(const Keyed::Key& key, Record alloc, uint64_t number) {
    alloc.end = static_cast<Stamp>(std::exchange(alloc.link, number));
    capture_.by_time.Add({key, alloc});
  }

  Capture& capture_;
  const Timebase& timebase_;
  int64_t track_ = 0;
  std::vector<Record> open_;
  uint64_t unheld_ = 0;  // Zones inside those, which are stored as unfinished.
  uint64_t live_ = 0;    // The allocation at this address.
  bool used_ = false;    // The address has had an event.
  uint64_t allocations_ = 0;
  std::vector<uint64_t> older_bytes_;  // By pool: freed in the trace, and allocated before it.
};

}  // namespace

Duration Join(Capture& capture, const Timebase& timebase, const Owners& owners,
              const std::function<void()>& on_record) {
  Launches launches(capture, timebase, owners);
  capture.by_launch.Drain([&](const Keyed& keyed) {
    const Record& record = keyed.record;
    launches.Take(record);
    on_record();
  });
  launches.Finish();

  Pairs pairs(capture, timebase);
  capture.by_pair.Drain([&](const Keyed& keyed) {
    const auto& [key, record] = keyed;
    pairs.Take(key.major, record);
    on_record();
  });
  pairs.Finish();
  return launches.longest_delay();
}

}  // namespace gpurec::imports
