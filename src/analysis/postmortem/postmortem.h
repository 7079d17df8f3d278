#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/memory/memory.h"
#include "analysis/postmortem/blame.h"
#include "analysis/postmortem/standing.h"
#include "analysis/ranks/standstill.h"
#include "read/model/catalog.h"

// How a run ended, or where a live one stands.
namespace gpurec::analysis {

struct StreamState {
  static constexpr size_t kMaxListed = 16;

  const model::Device* device = nullptr;
  event::StreamId stream{};
  std::optional<model::GpuOp> last_finished;

  // The first of the work that was not seen to end, in the order of launch. The very first was
  // running if `certain`; otherwise it may have ended too late for the trace to hear of it.
  std::vector<model::GpuOp> pending;
  uint64_t pending_count = 0;
  bool certain = false;
  std::optional<Duration> stalled;  // Since the first could have started.
  bool stalled_at_least = false;    // What it had to wait for is no longer known.

  // Under a budget, where progress is known only by marks: if the stream was at any work, it was at
  // one of these, which are the first of what is pending. `held_up` is as in model::Doubt.
  std::vector<model::GpuOp> candidates;
  bool held_up = false;

  // Launched after all of those while timing was off, so that it may or may not have run.
  std::optional<model::GpuOp> last_unsampled;
};

struct Fault {
  model::Call reported_by;
  std::vector<model::GpuOp>
      candidates;  // The first pending work of each stream, or its candidates.
  bool certain = false;
};

struct ProcessState {
  const model::Process* process = nullptr;
  std::vector<StreamState> streams;     // Those with pending work first.
  bool streams_cut = false;             // Idle ones that were last used long ago are left out.
  std::vector<model::Call> open_calls;  // The latest few of `open_call_count`.
  uint64_t open_call_count = 0;
  std::optional<model::Call> last_call;    // That gave the GPU work or waited, if any did.
  std::vector<model::HostSample> threads;  // Where they stood, unless it ended in good order.
  std::optional<Fault> fault;
  const model::Pool* rising = nullptr;  // It failed, with this pool at a new peak.
  bool paused = false;                  // At the end, so that its last work is not in the trace.

  // Its earliest launch that is still pending, or null.
  const model::GpuOp* FirstPending() const;
};

// The last allocation that failed. The program may have survived it.
struct OutOfMemory {
  // A process that is at work this long after a failed request did not die of it.
  static constexpr Duration kSurvival = std::chrono::seconds(1);

  model::AllocFailure request;
  uint64_t failures = 0;
  bool went_on = false;       // Its process launched more work, well after.
  std::vector<Owner> owners;  // On the same device then, in every process and pool.
  Bound bound{};              // Of their figures.
  std::optional<model::DeviceSample> device_use;  // The nearest sample.
  CachedPools cached;
};

// Some ranks wait in a collective that others have not reached, or have called it differently.
struct Rendezvous {
  const model::Name* collective = nullptr;  // Its kernel. Null if it was not launched.
  std::vector<uint32_t> waiting;
  std::vector<size_t> absent;        // Indexes of `processes`.
  std::vector<uint32_t> unrecorded;  // Ranks of the job that are in no trace.
  std::vector<Standstill> calls;  // If the ranks' calls are known: this one, and then all others.
};

// Points into the Catalog that it was made from.
struct Postmortem {
  Time start;
  std::vector<ProcessState> processes;
  std::optional<OutOfMemory> out_of_memory;
  std::optional<Rendezvous> rendezvous;
  std::shared_ptr<const Roll> roll;  // That the rendezvous points into.
  std::vector<Complaint> complaints;

  // Of a fault, or of what a GPU reported. kNone if there was neither.
  event::Culprit Culprit() const;
};

// `comm_patterns` are as in SummaryOptions. The result points into `roll`.
std::optional<Rendezvous> FindRendezvous(const std::vector<ProcessState>& processes,
                                         const Roll& roll,
                                         std::span<const std::string> comm_patterns);

// Keeps the last word of each stream as rows pass, in bounded memory.
class Examiner final : public model::Consumer {
 public:
  // `comm_patterns` are as in SummaryOptions.
  explicit Examiner(std::vector<std::string> comm_patterns = {})
      : comm_patterns_(std::move(comm_patterns)) {}

  void OnRows(model::Batch batch) override;

  // Drops what it knows of these processes, which have ended, but takes out of the set those that a
  // verdict may need.
  void Forget(const model::Catalog& catalog, std::set<const model::Process*>& processes);

  // `now` is the time on the trace's clock, if it is live.
  Postmortem Finish(const model::Catalog& catalog, std::optional<Time> now = std::nullopt) const;

 private:
  struct Stream {
    StreamState state;
    std::vector<model::GpuOp> untimed;  // Since the last that finished. A fault leaves such.
  };

  struct Process {
    void ForgetIdleStreams();
    void TimeStall(StreamState& stream, Time end) const;

    std::map<std::pair<model::Id, event::StreamId>, Stream> streams;
    size_t next_trim = 0;
    std::optional<Time> forgotten_until;  // When the last of the forgotten streams was used.
    bool forgot_unsampled = false;
    std::vector<model::Call> open_calls;
    uint64_t open_call_count = 0;
    std::map<model::Id, std::pair<Time, Duration>> slow_calls;  // The latest: end and length.
    model::Id last_forgotten_call = 0;
    Duration longest_forgotten_call{};
    std::optional<model::Call> last_call;
    std::optional<model::Call> fault;
    Standing standing;
    Time last_launch;
    Time paused_until;
  };

  // Of the allocations on one device that are no longer among the recent ones.
  struct Passed {
    Time last_freed;
    Time last_unfreed;  // When the latest that was never freed was made.
  };

  void Add(const model::GpuOp& op);
  void Add(const model::Call& call);
  void Add(const model::Allocation& row);
  void Add(const model::AllocFailure& failure);
  void Add(const model::DeviceSample& sample);
  void Add(const model::DeviceEvent& event) { complaints_.Add(event); }
  void Add(const model::Gap& gap);
  void Add(const model::Collective& row) { roll_.Add(row); }
  void Add(const model::HostSample& sample);
  void Add(const OneOf<model::DeviceMetric, model::Scratch, model::Zone, model::Mark,
                       model::CounterValue, model::QueueEvent, model::MemoryEvent,
                       model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}
  bool Drives(const model::Call& call);
  Process& Of(const model::Process* process);
  void Charge(const model::Allocation& row);
  void FindOwners(OutOfMemory& failure, const model::Catalog& catalog) const;
  static ProcessState Conclude(const model::Process& row, const Process& process,
                               const model::Catalog& catalog, Time end);

  std::vector<std::string> comm_patterns_;
  std::map<const model::Process*, Process> processes_;
  std::pair<const model::Process*, Process*> last_{};
  std::vector<std::optional<bool>> drives_;  // By the name of a call.
  Time latest_;
  RollKeeper roll_;
  Complaints complaints_;
  std::optional<OutOfMemory> out_of_memory_;
  OwnerTally owners_;

  // A failure may come after the rows of memory that was freed later than it.
  std::deque<model::Allocation> recent_;
  std::map<const model::Device*, Passed> passed_;
  OwnerTally unfreed_;  // Those of them that were never freed, and passed before the last failure,
  OwnerTally unfreed_since_;  // or after it, so that `owners_` has them.
  std::map<const model::Device*, std::deque<model::DeviceSample>> samples_;
};

}  // namespace gpurec::analysis
