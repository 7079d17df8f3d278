// Finds the collective that a job is stuck in.
#include <algorithm>

#include "analysis/postmortem/postmortem.h"
#include "analysis/timeline/busy.h"

namespace gpurec::analysis {
namespace {

constexpr uint32_t kMaxRanks = uint32_t{1} << 20;

// For each rank, its process that last made a call.
std::map<uint32_t, size_t> ByRank(const std::vector<ProcessState>& processes) {
  const auto last_heard = [&](size_t index) {
    return processes[index].last_call ? processes[index].last_call->start : Time();
  };
  std::map<uint32_t, size_t> by_rank;
  for (size_t index = 0; index < processes.size(); ++index) {
    const std::optional<uint32_t> rank = processes[index].process->rank;
    if (!rank) continue;
    size_t& chosen = by_rank.try_emplace(*rank, index).first->second;
    if (last_heard(index) > last_heard(chosen)) chosen = index;
  }
  return by_rank;
}

std::vector<uint32_t> UnrecordedRanks(const std::vector<ProcessState>& processes) {
  uint32_t size = 0;
  for (const ProcessState& state : processes) {
    if (state.process->rank) size = std::max(size, std::min(state.process->world_size, kMaxRanks));
  }
  const std::map<uint32_t, size_t> by_rank = ByRank(processes);
  std::vector<uint32_t> ranks;
  for (uint32_t rank = 0; rank < size; ++rank) {
    if (!by_rank.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

// With nothing but their names, the kernels are taken to be of all the ranks.
std::optional<Rendezvous> ByKernels(const std::vector<ProcessState>& processes,
                                    std::span<const std::string> comm_patterns) {
  Rendezvous rendezvous;
  std::set<uint32_t> waiting;
  for (const ProcessState& state : processes) {
    const model::Process& process = *state.process;
    // A collective that is queued behind other work has not been reached.
    const model::GpuOp* first = state.FirstPending();
    if (!process.rank || first == nullptr) continue;
    if (first->name == nullptr && process.lacks_definitions)
      return std::nullopt;  // It may wait too.
    // A candidate may be long over.
    if (first->name == nullptr || first->cohort != event::CohortId::kNone ||
        ClassOfKernel(first->name->text, comm_patterns) != WorkClass::kComm)
      continue;
    waiting.insert(*process.rank);
    rendezvous.collective = first->name;
  }
  if (waiting.empty()) return std::nullopt;
  rendezvous.waiting.assign(waiting.begin(), waiting.end());
  for (const auto& [rank, index] : ByRank(processes)) {
    if (!waiting.contains(rank)) rendezvous.absent.push_back(index);
  }
  return rendezvous;
}

// A rank that has made the call has still not reached it while its GPU is at earlier work.
void SetApartTheQueued(Standstill& wait, const auto& state_of) {
  const auto is_queued = [&](const Arrival* arrival) {
    const model::GpuOp* first = state_of(arrival->process).FirstPending();
    return arrival->pending == Arrival::Pending::kYes && arrival->op != 0 && first != nullptr &&
           first->cohort == event::CohortId::kNone && first->id != arrival->op;
  };
  if (wait.mismatch || !wait.absent.empty() || std::ranges::all_of(wait.entered, is_queued)) return;
  for (const Arrival* arrival : wait.entered) {
    if (is_queued(arrival)) wait.absent.push_back({arrival->process, arrival->seat});
  }
  std::erase_if(wait.entered, is_queued);
}

// A call that is queued behind its own rank's stuck kernel is not what the job waits in.
bool IsBehindOtherWork(const Standstill& wait, const auto& state_of) {
  return !wait.mismatch && std::ranges::all_of(wait.entered, [&](const Arrival* arrival) {
    const model::GpuOp* first = state_of(arrival->process).FirstPending();
    return first != nullptr && first->cohort == event::CohortId::kNone && !first->has_collectives &&
           first->launched < arrival->called;
  });
}

std::optional<Rendezvous> ByCalls(const std::vector<ProcessState>& processes, const Roll& roll) {
  std::map<const model::Process*, size_t> indexes;
  for (const ProcessState& state : processes) indexes.emplace(state.process, indexes.size());
  const auto state_of = [&](const model::Process* process) -> const ProcessState& {
    return processes[indexes.at(process)];
  };
  Rendezvous rendezvous{.calls = FindStandstills(roll)};
  std::erase_if(rendezvous.calls,
                [&](const Standstill& each) { return IsBehindOtherWork(each, state_of); });
  if (rendezvous.calls.empty()) return std::nullopt;
  Standstill& first = rendezvous.calls.front();
  SetApartTheQueued(first, state_of);
  rendezvous.collective = first.first().kernel;
  for (const Arrival* arrival : first.entered) {
    if (arrival->pending != Arrival::Pending::kNo)
      rendezvous.waiting.push_back(RankOf(*arrival->process, arrival->seat));
  }
  std::ranges::sort(rendezvous.waiting);
  for (const Standstill::Absentee& absentee : first.absent)
    rendezvous.absent.push_back(indexes.at(absentee.process));
  return rendezvous;
}

}  // namespace

std::optional<Rendezvous> FindRendezvous(const std::vector<ProcessState>& processes,
                                         const Roll& roll,
                                         std::span<const std::string> comm_patterns) {
  std::optional<Rendezvous> rendezvous = ByCalls(processes, roll);
  if (!rendezvous) rendezvous = ByKernels(processes, comm_patterns);
  if (rendezvous) rendezvous->unrecorded = UnrecordedRanks(processes);
  return rendezvous;
}

}  // namespace gpurec::analysis
