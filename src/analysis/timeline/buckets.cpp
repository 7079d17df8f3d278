#include "analysis/timeline/buckets.h"

#include <map>
#include <span>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

// The entries that `counts`, with those of one place in all the layers of a model as one.
std::vector<Entry> ByPlace(std::span<const Entry> entries, auto counts) {
  std::vector<Entry> places;
  std::map<std::tuple<Charge, const void*, const void*, const void*, const void*, Phase>, size_t>
      indexes;
  for (const Entry& entry : entries) {
    const Bucket& bucket = *entry.bucket;
    if (!counts(bucket)) continue;
    const size_t index = bucket.module == nullptr
                             ? places.size()
                             : indexes
                                   .try_emplace({bucket.charge, bucket.name, bucket.stack,
                                                 bucket.zones, bucket.module->folded, bucket.pass},
                                                places.size())
                                   .first->second;
    if (index == places.size()) places.push_back({.bucket = &bucket});
    places[index].Add(entry);
  }
  return places;
}

}  // namespace

std::string_view ToString(Charge charge) {
  switch (charge) {
    case Charge::kLaunching: return "launching";
    case Charge::kStepGap: return "between_steps";
    case Charge::kHostGap: return "host_work";
    case Charge::kLoading: return "data_loading";
    case Charge::kCollecting: return "garbage_collection";
    case Charge::kGil: return "gil";
    case Charge::kFile: return "file_io";
    case Charge::kNetwork: return "network_io";
    case Charge::kWaiting: return "host_wait";
    case Charge::kCompiling: return "compilation";
    case Charge::kStarved: return "no_core";
    case Charge::kAllocating: return "allocation";
    case Charge::kInDriver: return "driver_call";
    case Charge::kInLaunch: return "slow_launch";
    case Charge::kScratch: return "scratch";
    case Charge::kSync: return "sync";
    case Charge::kCopyCall: return "blocking_copy";
    case Charge::kOtherStream: return "other_stream";
    case Charge::kQueued: return "queued";
    case Charge::kUnexplained: return "unexplained";
    case Charge::kRecorder: return "recorder";
    case Charge::kKernel:
    case Charge::kTransfer:
    case Charge::kZone:
    case Charge::kHeldOpen:
    case Charge::kSmallGrid:
    case Charge::kPageable:
    case Charge::kExposedCopy:
    case Charge::kUnfused:
    case Charge::kPlainFp32:
    case Charge::kLayout:
    case Charge::kBadFit:
    case Charge::kLowOccupancy:
    case Charge::kUntimed: break;
  }
  return "";
}

Replayed& Replayed::operator+=(const Replayed& other) {
  drift += other.drift;
  for (size_t change = 0; change < kMostChanges; ++change) saved[change] += other.saved[change];
  return *this;
}

const Bucket* Buckets::Open(const BucketKey& key) {
  const Bucket*& known = by_key_[key];
  if (known != nullptr) return known;
  Bucket& bucket = buckets_.emplace_back(Bucket{key, static_cast<uint32_t>(buckets_.size())});
  if (IsWork(key.charge)) bucket.phase = PhaseOf(key.name, key.origin());
  if (key.is_copy) bucket.work_class = WorkClass::kCopy;
  if (key.charge == Charge::kKernel && key.name != nullptr) {
    bucket.work_class = ClassOfKernel(key.name->text, comm_patterns_);
  }
  return known = &bucket;
}

Entry TimeSpent::Sum(Charge charge, bool (*counts)(const Bucket&)) const {
  Entry sum;
  Duration largest = Duration::min();
  for (const Entry& place : ByPlace(entries, [&](const Bucket& bucket) {
         return bucket.charge == charge && counts(bucket);
       })) {
    sum.Add(place);
    if (place.total > largest) {
      largest = place.total;
      sum.bucket = place.bucket;
    }
  }
  return sum;
}

IdleTimes TimeSpent::Idle() const {
  IdleTimes idle;
  for (const Entry& entry : entries) {
    if (!IsIdle(entry.bucket->charge)) continue;
    switch (entry.bucket->charge) {
      case Charge::kSync:
      case Charge::kCopyCall: idle.host_blocked += entry.total; break;
      case Charge::kOtherStream: idle.other_stream += entry.total; break;
      case Charge::kQueued: idle.queued += entry.total; break;
      case Charge::kUnexplained: idle.unexplained += entry.total; break;
      case Charge::kRecorder: idle.recorder += entry.total; break;
      default: idle.host_late += entry.total;
    }
  }
  return idle;
}

CriticalPath TimeSpent::Critical() const {
  CriticalPath path;
  for (const Entry& entry : entries) {
    const Charge charge = entry.bucket->charge;
    Duration& waiting = IsTheHosts(charge) ? path.host : path.other;
    Accumulate(IsWork(charge) ? path.work : waiting, entry.critical);
  }
  return path;
}

Entry WorstPlace(const TimeSpent& spent) {
  const std::vector<Entry> places = ByPlace(spent.entries, [](const Bucket& bucket) {
    return IsTheHosts(bucket.charge) && bucket.charge != Charge::kLaunching;
  });
  return places.empty() ? Entry() : std::ranges::max(places, {}, &Entry::total);
}

std::vector<Excess> ExcessOver(const TimeSpent& one, const TimeSpent& others, uint64_t count) {
  struct Sums {
    const Entry* largest = nullptr;
    double more = 0;
  };
  std::map<std::pair<Charge, size_t>, Sums> sums;
  const auto sums_for = [&](const Bucket& bucket) -> Sums& {
    return sums[{bucket.charge, SlotOfCause(bucket)}];
  };
  for (const Entry& entry : one.entries) {
    if (!IsWork(entry.bucket->charge) && !IsIdle(entry.bucket->charge)) continue;
    Sums& sum = sums_for(*entry.bucket);
    sum.more += static_cast<double>(entry.total.count());
    if (sum.largest == nullptr || entry.total > sum.largest->total) sum.largest = &entry;
  }
  for (const Entry& entry : others.entries) {
    sums_for(*entry.bucket).more -=
        static_cast<double>(entry.total.count()) / static_cast<double>(count);
  }
  std::vector<Excess> excess;
  for (const auto& [key, sum] : sums) {
    if (sum.largest == nullptr || sum.more < 1) continue;
    excess.push_back({sum.largest->bucket, Scaled(Duration(1), sum.more)});
  }
  SortLargestFirst(excess, &Excess::time);
  return excess;
}

void BucketSums::Add(const TimeSpent& spent) {
  spent_.times += spent.times;
  spent_.replayed += spent.replayed;
  for (const Entry& entry : spent.entries) Count(entry);
}

Entry& BucketSums::NewEntry(const Bucket* bucket) {
  if (bucket->index >= places_.size()) places_.resize(bucket->index + 1);
  places_[bucket->index] = static_cast<uint32_t>(spent_.entries.size());
  return spent_.entries.emplace_back(Entry{.bucket = bucket});
}

void BucketSums::Clear() {
  spent_.times = {};
  spent_.replayed = {};
  spent_.entries.clear();
}

}  // namespace gpurec::analysis
