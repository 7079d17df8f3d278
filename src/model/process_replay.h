#pragma once

#include <tsl/robin_map.h>

#include <map>
#include <set>

#include "format/coding.h"
#include "format/name_texts.h"
#include "format/open_work.h"
#include "model/builder.h"

namespace gpurec::model {

// Turns the events of one process into rows, joining each operation to its launch.
// Ownership: borrows `builder`, `run` and `shift`, which is added to every time.
// Threads: one at a time.
class ProcessReplay {
 public:
  ProcessReplay(Builder& builder, const Run& run, const Duration& shift)
      : builder_(builder), process_(builder.AddProcess(run)), shift_(shift) {}

  // `follow_calls` is false for a checkpoint that restates calls which we have seen begin.
  void StartChunk(bool follow_calls, Time last_time);

  void operator()(const format::Strand& strand) { thread_ = strand.thread; }
  void operator()(const event::Name& piece);
  void operator()(const event::ProcessStart& start);
  void operator()(const event::Device& device);
  void operator()(const event::Note& note);
  void operator()(const event::Call& call) { Begin(call); }
  void operator()(const event::Launch& launch) { Begin(launch); }
  void operator()(const event::CallEnd& end);
  void operator()(const event::Kernel& kernel);
  void operator()(const event::Transfer& transfer);
  void operator()(const event::ClockError& error);
  void operator()(const event::Loss& loss);
  void operator()(const event::ProcessEnd& end);
  void operator()(const auto& /*of_the_run*/) {}

  // After a gap in the trace, the next CallEnd may belong to a call that we never saw begin.
  void AbandonCalls();

  // Makes rows of all that is still open.
  void Finish();

  Process& process() const { return process_; }
  uint64_t birth() const { return birth_; }
  std::optional<Time> OldestLaunch() const;

 private:
  struct DeviceState {
    Device* row = nullptr;
    Duration advance{};  // Added to its times, because one of them came before its launch.
  };

  template <class Event>
  void Begin(const Event& event);
  void AddCall(const format::OpenCall& open, const event::CallEnd* end);
  GpuOp& AddOp(const event::Op& op);
  void GiveUp(const format::PendingLaunch& pending);
  const Name* FindName(event::NameId id);
  DeviceState& FindDevice(event::DeviceId id);

  Builder& builder_;
  Process& process_;
  const Duration& shift_;
  uint64_t birth_ = 0;
  uint32_t thread_ = 0;
  bool follow_calls_ = true;
  Time latest_;
  format::NameTexts texts_;
  tsl::robin_map<event::NameId, const Name*> names_;
  std::vector<DeviceState> devices_{1};  // By id. The first stands for every unknown one.
  std::set<event::NameId> notes_;
  format::OpenWork work_;
  std::map<event::LossKind, uint64_t> loss_totals_;
  uint64_t dropped_results_ = 0;  // Counted as lost, and not yet matched to a launch.
  Time last_drop_;
  Loss* never_reported_ = nullptr;
};

}  // namespace gpurec::model
