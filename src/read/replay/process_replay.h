#pragma once

#include <map>
#include <set>
#include <variant>

#include "read/replay/backlog.h"
#include "read/replay/collective_replay.h"
#include "read/replay/counter_replay.h"
#include "read/replay/gap_replay.h"
#include "read/replay/operator_calls.h"
#include "read/replay/reckoning.h"
#include "read/replay/sample_replay.h"
#include "read/replay/sdk_replay.h"
#include "read/replay/time_audit.h"
#include "trace/format/coding.h"
#include "trace/format/open_work.h"

namespace gpurec::model {

// Something that has begun and not ended. It is another as soon as any part of it has.
using Awaited = std::tuple<Id /*call*/, uint32_t /*parts that have ended*/>;

// Turns the events of one process into rows, joining each operation to its launch.
// Ownership: borrows `builder`, `run` and `shift`, which is added to every time.
// Threads: one at a time.
class ProcessReplay {
 public:
  ProcessReplay(Builder& builder, const Run& run, const Duration& shift)
      : context_(builder, run, shift) {}

  // `segment` counts the segments read so far.
  void StartChunk(bool is_checkpoint, size_t segment, Time last_time);
  void EndChunk();

  void operator()(const format::Strand& strand) {
    sdk_.SelectThread(thread_ = strand.thread);
    collectives_.open().Select(thread_);
  }
  void operator()(const event::ProcessStart& start);
  void operator()(const event::Note& note);
  void operator()(const event::Call& call) { Begin(call); }
  void operator()(const event::Launch& launch) { Begin(launch); }
  void operator()(const event::CallEnd& end);
  void operator()(const event::Kernel& kernel) { Take(kernel); }
  void operator()(const event::Transfer& transfer) { Take(transfer); }
  void operator()(const event::ClockError& error);
  void operator()(const event::Progress& progress) { reckoning_.Add(progress); }
  void operator()(const event::Gap& gap);
  void operator()(const event::HostSample& sample);
  void operator()(const event::Scratch& scratch);
  void operator()(const event::Collective& collective) {
    if (follow_calls_) collectives_.open().Add(collective);
  }
  void operator()(const event::Loss& loss);
  void operator()(const event::Omission& omission);
  void operator()(const event::ProcessEnd& end);

  void operator()(const OneOf<event::Name, event::Device, event::Site, event::Symbol, event::Path,
                              event::Label> auto& definition) {
    context_.Define(definition);
  }

  template <class Event>
    requires std::invocable<SdkReplay&, const Event&>
  void operator()(const Event& event) {
    sdk_(event);
  }

  template <class Event>
    requires std::invocable<CounterReplay&, const Event&>
  void operator()(const Event& event) {
    counters_(event);
  }

  template <event::Sample Event>
  void operator()(const Event& sample) {
    if constexpr (event::Recorded::kHas<Event>) {
      AddSample(
          context_.builder(), sample, &process_, context_.shift(),
          [&](event::DeviceId id) { return context_.FindDevice(id).row; },
          [&](event::NameId id) { return context_.FindName(id); });
    }
  }

  // These are the run's, and mean nothing here.
  void operator()(
      const OneOf<event::RunStart, event::WallClock, event::Sighting, event::KernelTotal,
                  event::MetricSample, event::Trigger, event::RunEnd> auto& /*event*/) {}

  // After a gap in the trace, the next end may belong to a call or a zone that we never saw begin.
  void AbandonScopes();

  // For a reader that skips what follows: what is open now is not unfinished, only unread.
  void StopEarly();

  // Makes rows of all that is still open.
  void Finish();

  Process& process() const { return process_; }
  uint64_t birth() const { return birth_; }

  // No pending work can start before this.
  std::optional<Time> EarliestStart() const;

  // Adds what each stream must finish next, and with `calls` what each thread waits in.
  void ListAwaited(bool calls, std::vector<Awaited>& list) const;

 private:
  template <class Event>
  void Begin(const Event& event);
  void Shed();
  void Recall(event::LaunchId launch);
  void AddCall(const format::OpenCall& open, const event::CallEnd* end);
  void EndLaunch(const event::CallEnd& end);
  void Withdraw(const event::Op& op);
  void NoteIfWait(const format::OpenCall& open, const event::CallEnd& end);
  template <class Result>
  void Take(const Result& result);
  void ReleaseResults();
  void AddResult(const event::Kernel& kernel);
  void AddResult(const event::Transfer& transfer);
  void NoteIfSample(const event::Op& op, const format::PendingLaunch& pending, Duration advance);
  GpuOp& AddOp(const event::Op& op);
  void AddNotes(bool read_all);
  void NoteSetAside(uint64_t count, bool read_all, std::string_view cause);
  void GiveUp(const format::PendingLaunch& pending);
  void AddUntimed(const format::PendingLaunch& pending, OpState state);

  ProcessContext context_;
  SdkReplay sdk_{context_};
  CounterReplay counters_{context_};
  GapReplay gaps_{context_};
  CollectiveReplay collectives_{context_};
  Reckoning reckoning_{context_, collectives_};
  OperatorCalls operators_{context_.builder()};
  Process& process_ = context_.process();
  uint64_t birth_ = 0;
  uint32_t thread_ = 0;
  bool follow_calls_ = true;  // False in a checkpoint that restates what we have seen begin.
  std::optional<size_t> first_segment_;
  bool has_had_events_ = false;
  bool has_cohorts_ = false;
  bool faulted_ = false;
  Time latest_;
  std::set<event::NameId> notes_;
  format::OpenWork work_;
  Backlog backlog_;                  // The oldest launches, when `work_` has no room for them.
  event::LaunchId last_given_up_{};  // The highest id that neither had room for.
  TimeAudit audit_;
  std::vector<std::variant<event::Kernel, event::Transfer>> held_;  // Until they can be judged.
  uint64_t false_starts_ = 0;
  uint64_t false_ends_ = 0;
  std::map<event::LossKind, uint64_t> loss_totals_;
  std::map<event::LossKind, Loss*> loss_rows_;  // The latest of each kind.
  uint64_t dropped_results_ = 0;                // Counted as lost, and not yet matched to a launch.
  Time last_drop_;
  Loss* never_reported_ = nullptr;
};

}  // namespace gpurec::model
