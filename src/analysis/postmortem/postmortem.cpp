#include "analysis/postmortem/postmortem.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/summary/summary.h"
#include "analysis/summary/totals.h"
#include "analysis/timeline/busy.h"
#include "analysis/timeline/calls.h"

namespace gpurec::analysis {
namespace {

using model::GpuOp;
using model::OpState;

constexpr size_t kRecentAllocations = size_t{1} << 14;
constexpr size_t kRecentSamples = 64;
constexpr size_t kRecentStreams = 1024;
constexpr size_t kMaxOpenCalls = 64;
constexpr size_t kMaxSlowCalls = 64;

// The longest that a result takes to reach a ring.
constexpr auto kResultLag = std::chrono::milliseconds(250);

constexpr auto kSlowCall = kResultLag / 10;

constexpr auto kLastMoments = std::chrono::milliseconds(50);

auto OrderOf(const GpuOp& op) { return std::pair(op.launched, op.id); }

// Keeps the earliest few, in order.
void Enlist(std::vector<GpuOp>& list, const GpuOp& op) {
  list.insert(std::ranges::upper_bound(list, OrderOf(op), {}, OrderOf), op);
  if (list.size() > StreamState::kMaxListed) list.pop_back();
}

Fault NameFault(const model::Call& call, const std::vector<StreamState>& streams, bool unsampled) {
  Fault fault{.reported_by = call};
  for (const StreamState& stream : streams) {
    unsampled |= stream.last_unsampled.has_value();
    const auto first = std::span(stream.pending).first(stream.pending.empty() ? 0 : 1);
    for (const GpuOp& op : stream.candidates.empty() ? first : stream.candidates) {
      if (op.launched <= call.start) fault.candidates.push_back(op);
    }
  }
  std::ranges::stable_sort(fault.candidates, {}, OrderOf);
  fault.certain =
      fault.candidates.size() == 1 && !unsampled && fault.candidates.front().sample == 0;
  return fault;
}

void ApplyDoubts(const model::Process& process, const model::Catalog& catalog, auto& streams) {
  for (const model::Doubt& doubt : catalog.doubts) {
    if (doubt.process != &process) continue;
    StreamState& stream =
        streams[{doubt.device != nullptr ? doubt.device->id : 0, doubt.stream}].state;
    stream.device = doubt.device;
    stream.stream = doubt.stream;
    stream.candidates = doubt.candidates;
    stream.held_up = doubt.held_up;
    stream.pending = doubt.candidates;
    stream.pending.resize(std::min(stream.pending.size(), StreamState::kMaxListed));
    stream.pending_count = doubt.candidates.size() + doubt.queued;
  }
}

// Of device memory, by process.
std::map<const model::Process*, const model::Pool*> LargestPools(const model::Catalog& catalog) {
  std::map<const model::Process*, const model::Pool*> pools;
  for (const model::Pool& pool : catalog.pools) {
    if (pool.memory != model::Memory::kDevice) continue;
    const model::Pool*& largest = pools[pool.process];
    if (largest == nullptr || pool.peak_bytes > largest->peak_bytes) largest = &pool;
  }
  return pools;
}

// Not every allocator tells of a request that it refuses.
bool WasRising(const model::Pool& pool, Time last_launch) {
  const std::optional<model::Ending>& ending = pool.process->ending;
  return ending && ending->code.value_or(0) != 0 && last_launch != Time() &&
         !pool.process->unmatched_free && pool.peak_time >= last_launch - kLastMoments;
}

}  // namespace

const GpuOp* ProcessState::FirstPending() const {
  return !streams.empty() && !streams.front().pending.empty() ? &streams.front().pending.front()
                                                              : nullptr;
}

// Another program on the same GPU may have caused an Xid, so one counts only beside a fault.
event::Culprit Postmortem::Culprit() const {
  using enum event::Culprit;
  const event::Culprit reported = complaints.empty() ? kNone : CulpritOf(complaints.front().last);
  event::Culprit culprit = reported == kProgram ? kNone : reported;
  for (const ProcessState& state : processes) {
    if (!state.fault) continue;
    const event::Culprit by_code = CulpritOfFault(state.fault->reported_by);
    culprit = std::max(culprit, by_code == kUnknown && reported == kProgram ? kProgram : by_code);
  }
  return culprit;
}

void Examiner::OnRows(model::Batch batch) {
  model::ForEachRow(batch, [this](const auto& row) { Add(row); });
}

Examiner::Process& Examiner::Of(const model::Process* process) {
  if (last_.first != process) last_ = {process, &processes_[process]};
  return *last_.second;
}

void Examiner::Add(const GpuOp& op) {
  if (op.migration) return;
  Process& process = Of(op.process);
  process.last_launch = std::max(process.last_launch, op.launched);
  if (process.streams.size() > process.next_trim + (2 * kRecentStreams)) {
    process.ForgetIdleStreams();
  }
  Stream& stream = process.streams[{op.device != nullptr ? op.device->id : 0, op.stream}];
  StreamState& state = stream.state;
  state.device = op.device;
  state.stream = op.stream;
  if (op.timed()) {
    latest_ = std::max(latest_, op.end);
    if (!state.last_finished || op.end >= state.last_finished->end) state.last_finished = op;
    if (!stream.untimed.empty()) stream.untimed.clear();
  } else if (op.state == OpState::kUnfinished) {
    ++state.pending_count;
    Enlist(state.pending, op);
  } else if (op.state == OpState::kUntimed && !op.set_aside) {
    Enlist(stream.untimed, op);
  } else if (op.state == OpState::kUnsampled && op.cohort == event::CohortId::kNone) {
    state.last_unsampled = op;
  }
}

void Examiner::Process::ForgetIdleStreams() {
  std::vector<std::pair<Time, decltype(streams)::key_type>> idle;
  for (const auto& [key, stream] : streams) {
    const StreamState& state = stream.state;
    if (!state.pending.empty() || !stream.untimed.empty()) continue;
    idle.emplace_back(std::max(state.last_finished ? state.last_finished->end : Time(),
                               state.last_unsampled ? state.last_unsampled->launched : Time()),
                      key);
  }
  std::ranges::sort(idle);
  next_trim = 2 * (streams.size() - idle.size());
  idle.resize(idle.size() - std::min(idle.size(), kRecentStreams));
  for (const auto& [last_used, key] : idle) {
    forgotten_until = std::max(forgotten_until.value_or(last_used), last_used);
    forgot_unsampled |= streams.extract(key).mapped().state.last_unsampled.has_value();
  }
}

bool Examiner::Drives(const model::Call& call) {
  std::optional<bool>& drives = RowOf(drives_, call.name);
  if (!drives) drives = call.name == nullptr || DrivesTheGpu(call.name->text);
  return *drives;
}

void Examiner::Add(const model::Call& call) {
  Process& process = Of(call.process);
  latest_ = std::max(latest_, call.end.value_or(call.start));
  process.standing.Add(call);
  // What a process tears down on its way out says nothing of where it had got to.
  const auto rank = [this](const model::Call& each) { return std::pair(Drives(each), each.start); };
  if (!process.last_call || rank(call) >= rank(*process.last_call)) process.last_call = call;
  if (call.outcome == event::Outcome::kFaulted &&
      (!process.fault || call.end < process.fault->end)) {
    process.fault = call;
  }
  if (call.end && *call.end - call.start >= kSlowCall) {
    process.slow_calls[call.id] = {*call.end, *call.end - call.start};
    if (process.slow_calls.size() > kMaxSlowCalls) {
      const auto oldest = process.slow_calls.extract(process.slow_calls.begin());
      process.last_forgotten_call = std::max(process.last_forgotten_call, oldest.key());
      process.longest_forgotten_call =
          std::max(process.longest_forgotten_call, oldest.mapped().second);
    }
  }
  if (!call.is_open()) return;
  ++process.open_call_count;
  if (process.open_calls.size() == kMaxOpenCalls)
    process.open_calls.erase(process.open_calls.begin());
  process.open_calls.push_back(call);
}

void Examiner::Add(const model::Allocation& row) {
  Charge(row);
  recent_.push_back(row);
  if (recent_.size() <= kRecentAllocations) return;
  const model::Allocation& oldest = recent_.front();
  Passed& passed = passed_[oldest.pool->device];
  if (oldest.freed) {
    passed.last_freed = std::max(passed.last_freed, *oldest.freed);
  } else {
    passed.last_unfreed = std::max(passed.last_unfreed, oldest.allocated);
    unfreed_since_.Add(oldest);
  }
  recent_.pop_front();
}

void Examiner::Charge(const model::Allocation& row) {
  if (!out_of_memory_) return;
  const model::AllocFailure& request = out_of_memory_->request;
  if (row.pool->device == request.pool->device && IsLiveAt(row, request.time)) owners_.Add(row);
}

void Examiner::Add(const model::AllocFailure& failure) {
  const uint64_t failures = out_of_memory_ ? ++out_of_memory_->failures : 1;
  if (out_of_memory_ && failure.time < out_of_memory_->request.time) return;
  const Passed& passed = passed_[failure.pool->device];
  out_of_memory_ = {.request = failure,
                    .failures = failures,
                    .bound = (passed.last_freed > failure.time ? Bound::kAtLeast : Bound::kExact) |
                             (passed.last_unfreed > failure.time ? Bound::kAtMost : Bound::kExact)};
  owners_ = {};
  unfreed_.Add(std::exchange(unfreed_since_, {}));
  for (const model::Allocation& row : recent_) {
    if (row.freed.value_or(Time::max()) > failure.time) Charge(row);
  }
  for (const model::DeviceSample& sample : std::exchange(samples_[failure.pool->device], {}))
    Add(sample);
}

void Examiner::Add(const model::DeviceSample& sample) {
  latest_ = std::max(latest_, sample.time);
  std::deque<model::DeviceSample>& recent = samples_[sample.device];
  if (recent.size() == kRecentSamples) recent.pop_front();
  recent.push_back(sample);
  if (!out_of_memory_ || sample.device != out_of_memory_->request.pool->device) return;
  const auto distance = [&](const model::DeviceSample& at) {
    return abs(at.time - out_of_memory_->request.time);
  };
  std::optional<model::DeviceSample>& nearest = out_of_memory_->device_use;
  if (!nearest || distance(sample) < distance(*nearest)) nearest = sample;
}

void Examiner::Add(const model::HostSample& sample) {
  Of(sample.process).standing.Add(sample);
  roll_.Add(sample);
}

void Examiner::Add(const model::Gap& gap) {
  roll_.Add(gap);
  Process& process = Of(gap.process);
  if (gap.kind == event::GapKind::kPaused)
    process.paused_until = std::max(process.paused_until, gap.end);
}

void Examiner::Process::TimeStall(StreamState& stream, Time end) const {
  const GpuOp& op = stream.pending.front();
  // A launch that loads code, or finds the driver busy, gives the GPU its work only at its end.
  const auto slow = slow_calls.find(op.call);
  const Time known = std::max(slow != slow_calls.end() ? slow->second.first : op.launched,
                              stream.last_finished ? stream.last_finished->end : Time());
  Time latest = known;
  if (slow == slow_calls.end() && op.call <= last_forgotten_call) {
    latest = std::max(latest, op.launched + longest_forgotten_call);
  }
  if (!stream.last_finished) latest = std::max(latest, forgotten_until.value_or(latest));
  stream.stalled = std::max(end - latest, Duration());
  stream.stalled_at_least = latest > known;
}

ProcessState Examiner::Conclude(const model::Process& row, const Process& process,
                                const model::Catalog& catalog, Time end) {
  ProcessState state{.process = &row,
                     .streams_cut = process.forgotten_until.has_value(),
                     .open_calls = process.open_calls,
                     .open_call_count = process.open_call_count,
                     .last_call = process.last_call,
                     .paused = process.paused_until > process.last_launch};
  if (!row.complete && !state.paused) state.threads = process.standing.Threads();
  auto streams = process.streams;
  // In a pause, it has launched more than the trace knows of.
  if (!state.paused) ApplyDoubts(row, catalog, streams);
  for (const auto& [key, stream] : streams) {
    StreamState& added = state.streams.emplace_back(stream.state);
    for (const GpuOp& op : process.fault ? stream.untimed : std::vector<GpuOp>()) {
      ++added.pending_count;
      Enlist(added.pending, op);
    }
    const Time finished_launch = added.last_finished ? added.last_finished->launched : Time();
    if (added.last_unsampled && added.last_unsampled->launched < finished_launch)
      added.last_unsampled.reset();
    if (!added.pending.empty()) process.TimeStall(added, end);
  }
  std::ranges::sort(state.streams, {}, [](const StreamState& stream) {
    const int64_t finished = stream.last_finished ? ToNs(stream.last_finished->end) : 0;
    return stream.pending.empty() ? std::pair(1, -finished)
                                  : std::pair(0, ToNs(stream.pending.front().launched));
  });
  for (StreamState& stream : state.streams) {
    // CUPTI holds back the results of all that was launched after a stuck kernel.
    const bool may_be_hidden = &stream != &state.streams.front() && stream.device != nullptr &&
                               stream.device->api == event::Api::kCuda;
    // Unsampled work ahead of it may be what is stuck.
    stream.certain = stream.stalled && (stream.stalled >= kResultLag || row.complete) &&
                     !may_be_hidden && stream.pending.front().sample == 0 &&
                     stream.pending.front().cohort == event::CohortId::kNone;
  }
  if (process.fault)
    state.fault = NameFault(*process.fault, state.streams, process.forgot_unsampled);
  return state;
}

void Examiner::FindOwners(OutOfMemory& failure, const model::Catalog& catalog) const {
  const Time time = failure.request.time;
  const auto is_elsewhere = [&](const model::Pool& pool) {
    const bool had_ended =
        pool.process != failure.request.pool->process && pool.process->end.value_or(time) < time;
    return pool.device != failure.request.pool->device || had_ended;
  };
  OwnerTally owners = owners_;
  owners.Add(unfreed_);
  owners.EraseIf(is_elsewhere);
  failure.owners = owners.Sorted();
  const LossIndex losses(catalog);
  for (const model::Pool& pool : catalog.pools) {
    if (pool.process == nullptr || is_elsewhere(pool)) continue;
    failure.bound = failure.bound | BoundOf(*pool.process, losses);
    if (pool.process->unmatched_free.value_or(Time::max()) <= time) {
      failure.bound = failure.bound | Bound::kAtMost;
    }
  }
}

void Examiner::Forget(const model::Catalog& catalog, std::set<const model::Process*>& processes) {
  std::map<uint32_t, std::pair<Time, const model::Process*>> by_rank;  // As for a rendezvous.
  for (const model::Process& row : catalog.processes) {
    Time last_heard;
    if (const auto found = processes_.find(&row); found != processes_.end()) {
      const Process& process = found->second;
      if (process.last_call) last_heard = process.last_call->start;
      const auto is_pending = [](const auto& each) { return !each.second.state.pending.empty(); };
      if (process.fault || std::ranges::any_of(process.streams, is_pending)) processes.erase(&row);
    }
    if (!row.rank) continue;
    auto& chosen = by_rank.try_emplace(*row.rank, last_heard, &row).first->second;
    if (last_heard > chosen.first) chosen = {last_heard, &row};
  }
  for (const auto& [rank, chosen] : by_rank) processes.erase(chosen.second);
  for (const model::Doubt& doubt : catalog.doubts) processes.erase(doubt.process);
  if (out_of_memory_) {
    OutOfMemory failure = *out_of_memory_;
    FindOwners(failure, catalog);
    out_of_memory_->bound = failure.bound;
    processes.erase(failure.request.pool->process);
    for (const Owner& owner : failure.owners) processes.erase(owner.pool->process);
  }

  roll_.Spare(processes);
  const auto is_gone = [&](const model::Pool& pool) { return processes.contains(pool.process); };
  for (OwnerTally* tally : {&owners_, &unfreed_, &unfreed_since_}) tally->EraseIf(is_gone);
  std::erase_if(recent_, [&](const model::Allocation& row) { return is_gone(*row.pool); });
  for (const model::Process* process : processes) processes_.erase(process);
  last_ = {};
}

Postmortem Examiner::Finish(const model::Catalog& catalog, std::optional<Time> now) const {
  Postmortem postmortem{.start = StartOf(catalog), .out_of_memory = out_of_memory_};
  const auto largest_pools = LargestPools(catalog);
  for (const model::Process& row : catalog.processes) {
    if (row.stage == model::Process::Stage::kVacant) continue;
    const auto found = processes_.find(&row);
    postmortem.processes.push_back(
        found == processes_.end()
            ? ProcessState{.process = &row}
            : Conclude(row, found->second, catalog,
                       row.end.value_or(row.ending ? latest_ : now.value_or(latest_))));
    const auto pool = largest_pools.find(&row);
    if (found != processes_.end() && pool != largest_pools.end() &&
        WasRising(*pool->second, found->second.last_launch)) {
      postmortem.processes.back().rising = pool->second;
    }
  }
  if (std::optional<OutOfMemory>& failure = postmortem.out_of_memory) {
    FindOwners(*failure, catalog);
    failure->cached = CachedPools(catalog);
    const auto process = processes_.find(failure->request.pool->process);
    failure->went_on = process != processes_.end() &&
                       process->second.last_launch > failure->request.time + OutOfMemory::kSurvival;
  }
  postmortem.complaints = complaints_.Sorted();
  postmortem.roll = std::make_shared<const Roll>(roll_.Finish(catalog, now));
  postmortem.rendezvous = FindRendezvous(postmortem.processes, *postmortem.roll, comm_patterns_);
  return postmortem;
}

}  // namespace gpurec::analysis
