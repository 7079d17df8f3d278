#include "analysis/timeline/idle.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;

// A host that launches this soon after a wait was late only because the wait let the queue drain.
constexpr Duration kRefill = 200us;

// A longer gap is work on the host, and not the cost of a launch.
constexpr Duration kLongestLaunch = 500us;
constexpr Duration kShortestStepGap = 200us;

constexpr size_t kMaxRows = size_t{1} << 20;
constexpr size_t kMaxSearched = 4096;

inline void DropEndedBy(std::deque<HostSpan>& spans, Time time, size_t keep = 0) {
  // The size of a deque is slow to work out, so that comes last.
  while (!spans.empty() && spans.front().end <= time && spans.size() > keep) spans.pop_front();
}

template <class Rows, class Projection = std::identity>
void SortIfNeeded(Rows& rows, Projection projection = {}) {
  if (!std::ranges::is_sorted(rows, {}, projection)) std::ranges::sort(rows, {}, projection);
}

bool HasAny(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return ContainsInAnyCase(name, word); });
}

// These order work on the GPU or ask about it, and return at once.
bool NeverWaits(std::string_view call) {
  return HasAny(call, {"eventrecord", "streamwait", "streamwrite", "query"});
}

}  // namespace

bool NamesALoader(const model::Name* zone) {
  return zone != nullptr && (ContainsInAnyCase(zone->text, "dataloader") ||
                             ContainsInAnyCase(zone->text, "data_load"));
}

std::optional<Charge> ChargeForCall(std::string_view name) {
  // These only describe work, as cuGraphAddMemcpyNode does.
  if (name.starts_with("cu") && HasAny(name, {"node"})) return Charge::kInDriver;
  if (HasAny(name, {"synchronize", "clfinish", "clwaitforevents", "signal_wait"})) {
    return Charge::kSync;
  }
  if (HasAny(name, {"memcpy", "clenqueueread", "clenqueuewrite", "clenqueuemap"})) {
    return Charge::kCopyCall;
  }
  if (HasAny(name, {"alloc", "free", "hostregister", "hostunregister", "memcreate", "memmap",
                    "memunmap", "memrelease", "memsetaccess", "addressreserve", "trim",
                    "arraycreate", "array3dcreate", "arraydestroy", "clcreatebuffer"})) {
    return Charge::kAllocating;
  }
  if (name.starts_with("cu") && !HasAny(name, {"launch", "memset"}) && !NeverWaits(name)) {
    return Charge::kInDriver;
  }
  return std::nullopt;
}

bool DrivesTheGpu(std::string_view call) {
  const std::optional<Charge> charge = ChargeForCall(call);
  return charge != Charge::kAllocating && charge != Charge::kInDriver && !NeverWaits(call);
}

void HostLog::Add(const HostSpan& span) {
  std::deque<HostSpan>& spans = span.bucket != nullptr ? waits_ : zones_;
  if (spans.size() == kMaxRows) {
    spans.pop_front();
    exact_ = false;
  }
  spans.push_back(span);
}

void HostLog::AddUntimed(Time time) {
  // A report that comes too late must not be laid to a later gap.
  if (time < asked_until_) return;
  if (untimed_.size() < kMaxRows) {
    untimed_.push_back(time);
  } else {
    exact_ = false;
  }
}

void HostLog::Merge(const HostLog& other, uint32_t process) {
  for (const auto* spans : {&other.waits_, &other.zones_}) {
    for (const HostSpan& span : *spans) {
      if (span.process == process) Add(span);
    }
  }
  for (const Time time : other.untimed_) AddUntimed(time);
}

void HostLog::Sort() {
  SortIfNeeded(waits_, &HostSpan::end);
  SortIfNeeded(zones_, &HostSpan::end);
  SortIfNeeded(untimed_);
}

bool HostLog::TakeUntimed(Time until) {
  while (!untimed_.empty() && untimed_.front() <= until) untimed_.pop_front();
  asked_until_ = until;
  return true;
}

void HostLog::Trim(Time time) {
  DropEndedBy(waits_, time, kRowsNeverTrimmed);
  DropEndedBy(zones_, time, kRowsNeverTrimmed);
  // These all bear on the same gap, so one stands for them.
  while (untimed_.size() > kRowsNeverTrimmed && untimed_[1] <= time) untimed_.pop_front();
}

void HostLog::Explain(const Gap& gap, const Work& next, std::vector<Blame>& parts) {
  DropEndedBy(waits_, gap.start);
  Time at = gap.start;
  const auto blame_until = [&](Time end, const Bucket* bucket) {
    if (end > at) parts.emplace_back() = {std::exchange(at, end), end, bucket};
  };
  // The host answers for the time that a launch usually takes, too, but not for a long wait after.
  Time late_until = next.start - next.launched <= kLongestLaunch ? next.start : next.launched;
  if (!next.launch_known || next.launched <= gap.start) late_until = gap.start;
  const auto blame_rest_until = [&](Time end) {
    if (at < std::min(end, late_until)) blame_until(std::min(end, late_until), Late(gap, next));
    if (at < end) blame_until(end, Queued(gap, next));
  };
  for (const HostSpan& wait : waits_) {
    // Only the call that launched `next` can bear on it and end after it has started.
    if (at == next.start || (wait.end > next.end + kRefill && wait.start > next.launched)) break;
    const Charge charge = wait.bucket->charge;
    const bool before_launch = wait.end <= next.launched || wait.start == next.launched;
    const bool held_up = charge == Charge::kScratch || (next.launch_known && before_launch);
    if (!held_up || wait.process != next.process || wait.start >= next.start) continue;
    const bool drained = charge != Charge::kScratch && wait.start <= gap.start &&
                         next.launched - wait.end <= kRefill;
    blame_rest_until(wait.start);
    blame_until(std::min(drained ? std::max(wait.end, late_until) : wait.end, next.start),
                wait.bucket);
  }
  blame_rest_until(next.start);
}

inline const Bucket* HostLog::Queued(const Gap& gap, const Work& next) {
  if (!next.launch_known) return buckets_->Find(Charge::kUnexplained);
  // The nodes of a graph run on streams of the driver's choice.
  const bool same = next.stream == gap.stream || next.bucket->in_graph;
  return buckets_->Find(same ? Charge::kQueued : Charge::kOtherStream);
}

const Bucket* HostLog::Late(const Gap& gap, const Work& next) {
  const Duration length = next.launched - gap.start;
  if (length < (gap.between_steps ? kShortestStepGap : kLongestLaunch) && !next.bucket->in_graph) {
    return buckets_->Derive(*next.bucket, Charge::kLaunching);
  }
  BucketKey key = *next.bucket;
  key.name = ZoneDuring(gap.start, next);
  key.charge = gap.between_steps || NamesALoader(key.name) ? Charge::kStepGap : Charge::kHostGap;
  return buckets_->Find(key);
}

// Of the zones that cover half of the time up to the launch: a data loader, or else the shortest.
const model::Name* HostLog::ZoneDuring(Time start, const Work& next) {
  DropEndedBy(zones_, start);
  const Duration length = next.launched - start;
  const HostSpan* best = nullptr;
  size_t searched = 0;
  for (const HostSpan& zone : zones_) {
    // One that goes on for much longer says little about this gap.
    if (zone.end - next.launched > 8 * std::min<Duration>(length, 1h)) break;
    if (++searched > kMaxSearched) {
      exact_ = false;
      break;
    }
    const Duration overlap = std::min(zone.end, next.launched) - std::max(zone.start, start);
    if (zone.process != next.process || overlap < length / 2) continue;
    if (NamesALoader(zone.name)) return zone.name;
    if (best == nullptr || zone.end - zone.start < best->end - best->start) best = &zone;
  }
  return best != nullptr ? best->name : nullptr;
}

}  // namespace gpurec::analysis
