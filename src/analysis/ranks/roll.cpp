#include "analysis/ranks/roll.h"

#include <algorithm>

namespace gpurec::analysis {
namespace {

using Pending = Arrival::Pending;

// Of one member of one group: as they pass, and of those that are over in the end.
constexpr size_t kRecentArrivals = 256;
constexpr size_t kLastArrivals = 16;

constexpr size_t kMostOpenArrivals = size_t{1} << 16;
constexpr size_t kMostSeats = 1024;  // Of one process.

Pending PendingOf(const model::Collective& row) {
  if (row.unlaunched || row.state == model::OpState::kUnfinished) return Pending::kYes;
  return row.state == model::OpState::kUnsampled ? Pending::kMaybe : Pending::kNo;
}

// When the first launch was made that each stream may not have finished.
using FirstDoubts = std::map<std::pair<const model::Process*, event::StreamId>, Time>;

FirstDoubts FirstDoubtsOf(const model::Catalog& catalog) {
  FirstDoubts doubts;
  for (const model::Doubt& doubt : catalog.doubts) {
    if (!doubt.candidates.empty())
      doubts[{doubt.process, doubt.stream}] = doubt.candidates.front().launched;
  }
  return doubts;
}

// `latest` stands for the end of a process that has none.
Arrival Settled(Arrival arrival, const FirstDoubts& doubts, Time latest) {
  const auto doubt = doubts.find({arrival.process, arrival.stream});
  if (arrival.pending == Pending::kMaybe &&
      (doubt == doubts.end() || arrival.launched < doubt->second))
    arrival.pending = Pending::kNo;
  if (arrival.pending != Pending::kNo)
    arrival.waited = std::max(arrival.process->end.value_or(latest) - arrival.called, Duration());
  return arrival;
}

}  // namespace

// The members of these have inputs of their own sizes.
bool Agree(const model::CommCall& one, const model::CommCall& other) {
  using enum model::CommFunction;
  if (event::CounterpartOf(one.function) != other.function) return false;
  if (one.function == kAllToAll || one.function == kGather || one.function == kScatter) return true;
  const bool moves_only =
      one.function == kAllGather || one.function == kBroadcast || event::IsMessage(one.function);
  return (!one.bytes || !other.bytes || one.bytes == other.bytes) &&
         (moves_only || one.datatype == other.datatype) &&
         (event::IsMessage(one.function) || one.peer == other.peer);
}

void RollKeeper::Add(const model::Collective& row) {
  if (row.counted || row.seat.group == 0 || (row.sequence == 0 && !row.unlaunched)) return;
  Process& process = processes_[row.process];
  process.last_call = std::max(process.last_call, row.called);
  latest_ = std::max(latest_, row.end.value_or(row.called));
  if (process.recent.size() == kMostSeats && !process.recent.contains(row.seat))
    process.recent.erase(process.recent.begin());
  const Arrival arrival{.process = row.process,
                        .seat = row.seat,
                        .call = row.call,
                        .sequence = row.sequence,
                        .called = row.called,
                        .launched = row.launched,
                        .stack = row.origin.stack,
                        .kernel = row.kernel,
                        .op = row.op,
                        .stream = row.stream,
                        .pending = PendingOf(row)};
  if (!event::IsMessage(row.call.function)) Compare(arrival);
  std::deque<Arrival>& recent = process.recent[row.seat];
  if (recent.size() == kRecentArrivals) {
    if (recent.front().pending == Pending::kYes) return;
    recent.pop_front();
  }
  recent.push_back(arrival);
}

// NCCL does not check, and calls that differ may well end, with wrong results.
void RollKeeper::Compare(const Arrival& arrival) {
  const auto known = mismatches_.find(arrival.seat.group);
  if (known != mismatches_.end() && arrival.sequence >= known->second.front().sequence) {
    if (arrival.sequence == known->second.front().sequence &&
        known->second.size() < kMostOpenArrivals)
      known->second.push_back(arrival);
    return;
  }
  const auto [found, is_new] = open_.try_emplace({arrival.seat.group, arrival.sequence});
  if (is_new) open_order_.push_back(found->first);
  std::vector<Arrival>& arrivals = found->second;
  arrivals.push_back(arrival);
  ++open_arrivals_;
  const bool differs = !Agree(arrivals.front().call, arrival.call);
  if (differs && mismatches_.size() < kMostSeats) mismatches_[arrival.seat.group] = arrivals;
  if (differs || arrivals.size() == arrival.seat.size) {
    open_arrivals_ -= arrivals.size();
    open_.erase(found);
  }
  while (!open_order_.empty() &&
         (std::max(open_arrivals_, open_order_.size()) > kMostOpenArrivals ||
          !open_.contains(open_order_.front()))) {
    if (const auto oldest = open_.extract(open_order_.front()))
      open_arrivals_ -= oldest.mapped().size();
    open_order_.pop_front();
  }
}

void RollKeeper::Add(const model::Gap& gap) {
  if (gap.kind != event::GapKind::kPaused) return;
  Time& paused_until = processes_[gap.process].paused_until;
  paused_until = std::max(paused_until, gap.end);
}

// A worker that a framework keeps waiting says less than the program's first thread.
void RollKeeper::Add(const model::HostSample& sample) {
  latest_ = std::max(latest_, sample.time);
  if (sample.length == Duration::zero() || sample.stack == nullptr) return;
  const auto rank = [](const model::HostSample& each) {
    return std::pair(each.process != nullptr && each.thread == each.process->pid, each.time);
  };
  model::HostSample& stall = processes_[sample.process].stall;
  if (rank(sample) >= rank(stall)) stall = sample;
}

void RollKeeper::Spare(std::set<const model::Process*>& processes) {
  std::erase_if(processes_, [&](const auto& entry) {
    return entry.second.recent.empty() && processes.contains(entry.first);
  });
  for (const auto& [process, unused] : processes_) processes.erase(process);
}

Roll RollKeeper::Finish(const model::Catalog& catalog, std::optional<Time> now) const {
  Roll roll;
  const FirstDoubts doubts = FirstDoubtsOf(catalog);
  const auto settle = [&](const Arrival& arrival) {
    return Settled(arrival, doubts, arrival.process->ending ? latest_ : now.value_or(latest_));
  };
  for (const auto& [group, arrivals] : mismatches_)
    std::ranges::transform(arrivals, std::back_inserter(roll.arrivals), settle);
  std::set<const model::Process*> unsure;
  for (const model::Loss& loss : catalog.losses) {
    if (loss.kind == event::LossKind::kCollectiveRingFull) unsure.insert(loss.process);
  }
  for (const model::Process& row : catalog.processes) {
    const auto found = processes_.find(&row);
    if (found == processes_.end()) continue;
    const Process& process = found->second;
    if (process.paused_until > process.last_call) unsure.insert(&row);
    if (process.stall.time > process.last_call && !row.complete)
      roll.sightings.push_back({&row, process.stall.stack});
    for (const auto& [seat, recent] : process.recent) {
      for (size_t left = recent.size(); const Arrival& each : recent) {
        const Arrival arrival = settle(each);
        if (left-- <= kLastArrivals || arrival.pending != Pending::kNo)
          roll.arrivals.push_back(arrival);
      }
    }
  }
  std::ranges::copy_if(catalog.memberships, std::back_inserter(roll.memberships),
                       [&](const model::Membership& row) { return !unsure.contains(row.process); });
  return roll;
}

}  // namespace gpurec::analysis
