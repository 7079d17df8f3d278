#include "read/files/capture/join.h"

#include <algorithm>
#include <utility>

namespace gpurec::imports {
namespace {

using event::OpState;

// No clock is this far out, so an operation that is further before a call is not that call's.
constexpr int64_t kMaxSkewNs = 1'000'000'000;

// The most calls that share an id, and the most zones that are open on one track.
constexpr size_t kMaxHeld = size_t{1} << 16;

constexpr Keyed::Key kAtTheStart{kBeforeAll, 0};

constexpr Flaw kUntimed{Harm::kLeftOut,
                        "GPU operations have no valid time, and are kept as untimed"};
constexpr Flaw kSharedId{
    Harm::kLeftOut,
    "GPU operations are kept with no launch, since more than 65,536 calls have their id"};
constexpr Flaw kStrayEnd{Harm::kLeftOut, "ends of zones that never began were skipped"};
constexpr Flaw kNoFree{Harm::kMended,
                       "allocations have no free, and end when their address is used again"};

class Launches {
 public:
  Launches(Capture& capture, const Timebase& timebase) : capture_(capture), timebase_(timebase) {}

  // Records come by id; calls first, in order of time.
  void Take(const Record& record) {
    if (record.link != id_) Flush();
    id_ = record.link;
    if (record.kind == Kind::kCall) {
      TakeCall(record);
    } else if (record.kind == Kind::kOp) {
      TakeOp(record);
    } else if (Record* call = CallBefore(record.start)) {
      call->stream = record.stream;
    }
  }

  void Flush() {
    for (const Record& call : calls_) capture_.by_time.Add({TimeKey(call), call});
    calls_.clear();
    unheld_from_.reset();
  }

  Duration longest_delay() const { return Duration(longest_delay_); }

 private:
  void TakeCall(Record call) {
    if (!timebase_.Holds(call.start)) {
      capture_.remarks.Count(kNoStart);
      return;
    }
    call.link = 0;
    call.tie = UINT32_MAX;  // Inside any zone of the same length.
    // A runtime's call may share its id with the driver's call that it makes.
    const bool nested =
        !calls_.empty() && call.thread == calls_.back().thread && call.start < calls_.back().end;
    if (id_ == 0 || nested || calls_.size() == kMaxHeld) {
      if (id_ != 0 && !nested && !unheld_from_) unheld_from_ = call.start;
      capture_.by_time.Add({TimeKey(call), call});
    } else {
      calls_.push_back(call);
    }
  }

  void TakeOp(Record op) {
    if (op.state == OpState::kDone &&
        (!timebase_.Holds(op.start) || !timebase_.Holds(op.end) || op.end < op.start)) {
      op.state = OpState::kUntimed;
      capture_.remarks.Count(kUntimed);
    }
    const bool timed = op.state == OpState::kDone;
    Keyed::Key key = timed ? TimeKey(op) : kAtTheStart;
    op.link = 0;
    if (MayFollowUnheld(op.start)) capture_.remarks.Count(kSharedId);
    Record* call = CallBefore(op.start);
    if (call != nullptr && (!timed || call->start - op.start <= kMaxSkewNs)) {
      if (call->amount++ == 0) {
        call->link = ++launches_;
        call->stream = op.stream;
        call->device = op.device;
        call->op = op.op;
      }
      op.link = call->link;
      op.thread = call->thread;
      if (timed) longest_delay_ = std::max(longest_delay_, call->start - op.start);
      key = {std::max(key.major, call->start), INT64_MAX};
    }
    capture_.by_time.Add({key, op});
  }

  bool MayFollowUnheld(Stamp time) const { return unheld_from_ && time >= *unheld_from_; }

  // Ids repeat where files were put together.
  Record* CallBefore(Stamp time) {
    if (calls_.empty() || MayFollowUnheld(time)) return nullptr;
    return &*std::prev(
        std::ranges::upper_bound(calls_.begin() + 1, calls_.end(), time, {}, &Record::start));
  }

  Capture& capture_;
  const Timebase& timebase_;
  uint64_t id_ = 0;
  std::vector<Record> calls_;
  std::optional<Stamp> unheld_from_;  // When the first call began for which `calls_` had no room.
  uint64_t launches_ = 0;
  int64_t longest_delay_ = 0;
};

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

Duration Join(Capture& capture, const Timebase& timebase, const std::function<void()>& on_record) {
  Launches launches(capture, timebase);
  capture.by_launch.Drain([&](const Keyed& keyed) {
    const Record& record = keyed.record;
    launches.Take(record);
    on_record();
  });
  launches.Flush();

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
