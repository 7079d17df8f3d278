#pragma once

#include <array>
#include <cmath>
#include <deque>
#include <string>
#include <vector>

#include "analysis/timeline/busy.h"
#include "analysis/timeline/phase.h"
#include "base/flat_map.h"
#include "base/hash.h"
#include "read/model/rows.h"

// Every stretch of a device's time is charged to a bucket, which says what took the time and
// where that came from. Reports are sums over buckets.
namespace gpurec::analysis {

enum class Charge : uint8_t {
  // Work.
  kKernel,
  kTransfer,
  kZone,  // On a stream, outside its inner zones, where nothing else shows the work.

  // The part of that work which was avoidable, and held up the device.
  kSmallGrid,
  kPageable,
  kExposedCopy,  // Any other copy.
  kHeldOpen,     // A zone waited for the host to end it, or to begin the next inside it.

  // The part of a kernel that a better use of the hardware would save.
  kUnfused,
  kPlainFp32,
  kLayout,
  kBadFit,
  kLowOccupancy,

  // Idle, because the host launched late.
  kLaunching,  // In a launch, or for a short time between two.
  kStepGap,    // For a long time between calls, between steps.
  kHostGap,    // For any other long time between calls, unless it is known to be one of these:
  kLoading,    // In a data loader.
  kCollecting,
  kGil,
  kFile,
  kNetwork,
  kWaiting,  // Asleep, or blocked on anything else.
  kCompiling,
  kStarved,  // Or throttled.
  kAllocating,
  kInDriver,  // Loading code, building a graph, or any other slow call.
  kInLaunch,  // In a launch that was slow.
  kScratch,

  // Idle, because the host was blocked.
  kSync,
  kCopyCall,

  // Idle, although the next operation had been launched.
  kOtherStream,
  kQueued,

  kUnexplained,  // Idle, and the next operation's launch is not in the trace.
  kRecorder,     // Idle, for what recording added to the host's time.
  kUntimed,      // Not idle: work may have run that has no times.
};

constexpr bool IsWork(Charge charge) { return charge <= Charge::kZone; }
constexpr bool IsIdle(Charge charge) {
  return charge >= Charge::kLaunching && charge != Charge::kUntimed;
}
constexpr bool IsBetweenCalls(Charge charge) {
  return charge >= Charge::kStepGap && charge <= Charge::kStarved;
}
constexpr bool HasAKnownCause(Charge charge) {
  return IsBetweenCalls(charge) && charge > Charge::kHostGap;
}
constexpr bool IsTheHosts(Charge charge) {
  return charge >= Charge::kLaunching && charge <= Charge::kCopyCall;
}

// For idle time: its `cause` in the table idle.
std::string_view ToString(Charge charge);

// Of a copy between the host and a device.
enum class Direction : uint8_t { kNone, kToDevice, kToHost };

struct BucketKey {
  const model::Name* name = nullptr;  // Of the work, the call that blocked, or the host's zone.
  const model::Path* stack = nullptr;
  const model::Path* zones = nullptr;
  const model::Module* module = nullptr;
  const model::Path* during = nullptr;  // The zone, with a file, that the host was in meanwhile.
  Charge charge{};
  Phase pass{};
  event::HostState sampled{};  // Set if the stack is a sample's, and not that of a call.
  bool inherited = false;
  bool captured = false;
  bool in_graph = false;
  bool pageable = false;
  bool is_copy = false;
  Direction direction{};

  static BucketKey For(Charge charge, const model::Name* name, const model::Origin& origin) {
    return {.name = name,
            .stack = origin.stack,
            .zones = origin.zones,
            .module = origin.module,
            .charge = charge,
            .pass = origin.pass,
            .inherited = origin.inherited,
            .captured = origin.captured};
  }

  model::Origin origin() const {
    return {.stack = stack,
            .zones = zones,
            .module = module,
            .inherited = inherited,
            .captured = captured,
            .pass = pass};
  }

  bool has_origin() const { return stack != nullptr || zones != nullptr; }

  // The origin is that of the graph's replay, since its capture is not known.
  bool uncertain() const { return in_graph && !captured && has_origin() && !IsIdle(charge); }

  bool operator==(const BucketKey&) const = default;
};

struct Bucket : BucketKey {
  uint32_t index = 0;  // Dense, from 0.
  WorkClass work_class{};
  Phase phase{};                            // Of work.
  mutable const Bucket* derived = nullptr;  // What Buckets::Derive last gave for it.
};

// One Bucket for each distinct key.
// Ownership: owns the buckets, which never move.
class Buckets {
 public:
  // `comm_patterns` are in lower case.
  explicit Buckets(std::vector<std::string> comm_patterns)
      : comm_patterns_(std::move(comm_patterns)) {}

  const Bucket* Find(const BucketKey& key) {
    const Bucket*& recent = recent_[Hash()(key) >> (64 - kRecentBits)];
    if (recent == nullptr || *recent != key) [[unlikely]] {
      recent = Open(key);
    }
    return recent;
  }

  // The bucket for one that was opened elsewhere, which keeps its class.
  const Bucket* Adopt(const BucketKey& key, WorkClass work_class) {
    const Bucket* bucket = Open(key);
    buckets_[bucket->index].work_class = work_class;
    return bucket;
  }

  // The bucket with no name and no origin.
  const Bucket* Find(Charge charge) {
    const Bucket*& bare = bare_[static_cast<size_t>(charge)];
    if (bare == nullptr) [[unlikely]] {
      bare = Open({.charge = charge});
    }
    return bare;
  }

  // The bucket with the same name and origin, for another charge.
  const Bucket* Derive(const Bucket& bucket, Charge charge) {
    if (bucket.derived == nullptr || bucket.derived->charge != charge) [[unlikely]] {
      BucketKey key = bucket;
      key.charge = charge;
      bucket.derived = Find(key);
    }
    return bucket.derived;
  }

 private:
  static constexpr int kRecentBits = 13;

  struct Hash {
    uint64_t operator()(const BucketKey& key) const {
      const auto bits = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
      return ((bits(key.name) + static_cast<uint64_t>(key.charge)) * kGoldenRatio) ^
             (bits(key.stack) * 0xc2b2ae3d27d4eb4f) ^
             ((bits(key.zones) + bits(key.module) + (bits(key.during) << 1)) * 0x165667b19e3779f9);
    }
  };

  const Bucket* Open(const BucketKey& key);

  std::vector<std::string> comm_patterns_;
  std::deque<Bucket> buckets_;
  FlatMap<BucketKey, const Bucket*, Hash> by_key_;
  std::vector<const Bucket*> recent_{size_t{1} << kRecentBits};
  std::array<const Bucket*, static_cast<size_t>(Charge::kUntimed) + 1> bare_{};
};

// Saturates, as a damaged file must not make a time wrap.
inline Duration Scaled(Duration duration, double factor) {
  return Duration(std::llround(std::min(static_cast<double>(duration.count()) * factor, 0x1p62)));
}

// A dense number for a name that may be null.
inline size_t SlotOf(const model::Name* name) { return name != nullptr ? name->index + 1 : 0; }

// The same, for the name by which buckets of one charge are compared. Which kernel a launch was
// for says nothing of why it was late.
inline size_t SlotOfCause(const Bucket& bucket) {
  return bucket.charge != Charge::kLaunching ? SlotOf(bucket.name) : 0;
}

// What was charged to one bucket.
struct Entry {
  const Bucket* bucket = nullptr;
  uint64_t count = 0;
  Duration total{};
  Duration longest{};
  Time longest_start;
  Duration critical{};  // Its time on the critical path. The host's may lie beside work.

  void Add(const Entry& other) {
    Accumulate(critical, other.critical);
    count += other.count;
    Accumulate(total, other.total);
    if (other.longest > longest || (count == other.count && longest == Duration::zero())) {
      longest = other.longest;
      longest_start = other.longest_start;
    }
  }
};

// Idle time by its cause. The parts add up to the span less the busy and the untimed time.
struct IdleTimes {
  Duration host_late{};
  Duration host_blocked{};
  Duration other_stream{};
  Duration queued{};
  Duration unexplained{};
  Duration recorder{};

  Duration total() const {
    return host_late + host_blocked + other_stream + queued + unexplained + recorder;
  }
};

struct IdleCause {
  std::string_view name;
  Duration IdleTimes::* time;
};

constexpr auto kIdleCauses = std::to_array<IdleCause>({{"host_late", &IdleTimes::host_late},
                                                       {"host_blocked", &IdleTimes::host_blocked},
                                                       {"other_stream", &IdleTimes::other_stream},
                                                       {"queued", &IdleTimes::queued},
                                                       {"unexplained", &IdleTimes::unexplained},
                                                       {"recorder", &IdleTimes::recorder}});

// What the chain of dependencies that sets a run's length is made of.
struct CriticalPath {
  Duration work{};
  Duration host{};
  Duration other{};  // Between operations that had been launched, and the recorder's.

  Duration total() const { return work + host + other; }
};

// What the replays of some part of a run come to.
struct Replayed {
  static constexpr size_t kMostChanges = 32;

  Duration drift{};  // How much longer it is than was measured, with nothing changed.
  std::array<Duration, kMostChanges> saved{};  // Against that, by each change of the timeline's.

  Replayed& operator+=(const Replayed& other);
};

// All that was charged in some part of one device's time.
struct TimeSpent {
  BusyTimes times;
  std::vector<Entry> entries;
  Replayed replayed;

  // The sum for one charge. Its bucket is one of the place with the largest total.
  Entry Sum(Charge charge) const {
    return Sum(charge, [](const Bucket& /*any*/) { return true; });
  }
  Entry Sum(Charge charge, bool (*counts)(const Bucket&)) const;
  IdleTimes Idle() const;
  CriticalPath Critical() const;

  // Busy and idle together.
  Duration Length() const { return times.busy + Idle().total(); }
};

// The long waits for the host at the one place where they come to the most. Empty if it has none.
Entry WorstPlace(const TimeSpent& spent);

// Work of one name, or idle time of one cause, that took longer in one place than elsewhere.
struct Excess {
  const Bucket* bucket = nullptr;  // The largest of those with its name and charge.
  Duration time{};
};

// Compares with the mean of `count` places, which `others` covers. The largest comes first.
std::vector<Excess> ExcessOver(const TimeSpent& one, const TimeSpent& others, uint64_t count);

// A TimeSpent in the making. Each operation takes time in proportion to the entries that it names.
class BucketSums {
 public:
  void Count(const Bucket* bucket, Time start, Duration length) {
    EntryOf(bucket).Add({.count = 1, .total = length, .longest = length, .longest_start = start});
  }

  void Count(const Entry& entry) { EntryOf(entry.bucket).Add(entry); }
  void CountCritical(const Bucket* bucket, Duration length) { EntryOf(bucket).critical += length; }
  void Add(const TimeSpent& spent);
  void Clear();

  BusyTimes& times() { return spent_.times; }
  Replayed& replayed() { return spent_.replayed; }
  const TimeSpent& spent() const { return spent_; }

 private:
  Entry& EntryOf(const Bucket* bucket) {
    std::vector<Entry>& entries = spent_.entries;
    if (bucket->index < places_.size()) [[likely]] {
      const uint32_t place = places_[bucket->index];
      if (place < entries.size() && entries[place].bucket == bucket) return entries[place];
    }
    return NewEntry(bucket);
  }

  [[gnu::noinline]] Entry& NewEntry(const Bucket* bucket);

  TimeSpent spent_;
  std::vector<uint32_t> places_;  // In the entries, by bucket. Clear leaves stale ones behind.
};

}  // namespace gpurec::analysis
