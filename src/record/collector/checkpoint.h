#pragma once

#include <functional>
#include <map>
#include <optional>

#include "record/collector/live_allocations.h"
#include "trace/format/encoder.h"
#include "trace/format/name_texts.h"
#include "trace/format/open_collectives.h"
#include "trace/format/open_scopes.h"
#include "trace/format/open_work.h"

namespace gpurec::collector {

// Follows the events of one process, or the run's own, and keeps what a reader who starts later
// would need: definitions, totals of losses, open calls and zones, pending launches and live
// allocations. Threads: one at a time.
class Checkpoint {
 public:
  void operator()(const format::Strand& strand);
  void operator()(const event::Name& name) { names_.Add(name); }
  void operator()(const event::ProcessStart& start) { process_ = start; }
  void operator()(const event::Device& device);
  void operator()(const event::Note& note);
  void operator()(const event::Call& call) { Begin(call); }
  void operator()(const event::Launch& launch) {
    Begin(launch);
    collectives_.Add(launch);
  }
  void operator()(const event::CallEnd& end) {
    work_.End(thread_, end);
    collectives_.Add(end);
  }
  void operator()(const event::Collective& collective);
  void operator()(const event::Kernel& kernel);
  void operator()(const event::Transfer& transfer) { work_.Match(transfer); }
  void operator()(const event::ClockError& error);
  void operator()(const event::Gap& gap);
  void operator()(const event::KernelTotal& total);
  void operator()(const event::Sighting& sighting);
  void operator()(const event::Loss& loss) { losses_[loss.kind] = loss; }
  void operator()(const event::Omission& omission);
  void operator()(const event::ProcessEnd& end) { end_ = end; }
  void operator()(const event::RunStart& start) { run_ = start; }
  void operator()(const event::WallClock& pair) { wall_clock_ = pair; }
  void operator()(const event::Site& site);
  void operator()(const event::Symbol& symbol);
  void operator()(const event::Path& path);
  void operator()(const event::Label& label);
  void operator()(const event::Pool& pool);
  void operator()(const event::ZoneBegin& begin) { open_.zones.Begin(begin); }
  void operator()(const event::ZoneEnd& /*end*/) {
    if (!open_.requests.empty() && !open_.zones.current().empty())
      open_.requests.Take(open_.zones.current().back().id);
    open_.zones.End();
  }
  void operator()(const event::RangeBegin& begin) { open_.ranges.Add(begin.id, begin); }
  void operator()(const event::RangeEnd& end) {
    open_.ranges.Take(end.id);
    open_.requests.Take(end.id);
  }
  void operator()(const event::ZoneRequest& request) {
    if (open_.IsOpen(request.zone)) open_.requests.Add(request);
  }
  void operator()(const event::GpuZoneBegin& begin) {
    work_omitted_ += open_.gpu_zones.Add(begin.id, {begin, thread_}).size();
  }
  void operator()(const event::GpuZoneEnd& end) { open_.gpu_zones.Take(end.id); }
  void operator()(const event::Alloc& alloc) { allocations_.Add(alloc); }
  void operator()(const event::Free& free) { allocations_.Remove(free.id); }

  // These leave nothing open.
  void operator()(const event::Sample auto& /*sample*/) {}
  void operator()(
      const OneOf<event::Mark, event::CounterValue, event::AllocFailure, event::Scratch,
                  event::QueueEvent, event::MemoryEvent, event::Progress, event::HostSample,
                  event::MetricSample, event::Trigger, event::RunEnd> auto& /*instant*/) {}

  // These are not restated, so --counters cannot go with --keep.
  void operator()(const OneOf<event::CounterSection, event::CounterFunction, event::CounterSet,
                              event::CounterGain, event::InstructionGain,
                              event::StallGain> auto& /*of_counters*/) {}

  // Adds it all to `encoder`, calling `flush` whenever that is full.
  void Restate(format::Encoder& encoder, const std::function<void()>& flush) const;

  // Moves what this process's kernels have come to since the last call into the run's totals.
  void MoveTotalsTo(Checkpoint& run);

  const format::NameTexts& names() const { return names_; }
  const std::map<event::DeviceId, event::Device>& devices() const { return devices_; }
  bool HasNote(event::NameId text) const { return notes_.contains(text); }
  uint64_t Lost(event::LossKind kind) const;
  const std::optional<event::RunStart>& run() const { return run_; }
  uint32_t pid() const { return process_ ? process_->pid : 0; }
  bool ended() const { return end_.has_value(); }

 private:
  struct KeptSymbol {
    uint32_t line = 0;
    std::string function;
    std::string file;
  };

  struct Total {
    uint64_t count = 0;
    uint64_t ns = 0;
  };

  std::vector<event::Collective> OpenCollectives() const;
  void RestateWork(format::Encoder& encoder, const std::function<void()>& make_room) const;

  template <class Event>
  void Begin(const Event& event) {
    work_.Begin(thread_, event, 0);
    if (work_.IsOverLimits())
      work_omitted_ += work_.ShedCalls().size() + work_.ShedLaunches().size();
  }

  uint32_t thread_ = 0;
  format::NameTexts names_;
  std::optional<event::RunStart> run_;
  std::optional<event::WallClock> wall_clock_;
  std::optional<event::ProcessStart> process_;
  std::optional<event::ProcessEnd> end_;
  std::map<event::DeviceId, event::Device> devices_;
  std::map<event::DeviceId, event::ClockError> clock_errors_;
  std::map<event::NameId, event::Note> notes_;
  std::map<event::LossKind, event::Loss> losses_;
  std::map<event::SiteId, event::Site> sites_;
  std::map<std::pair<event::SiteId, uint32_t>, KeptSymbol> symbols_;
  std::map<event::PathId, event::Path> paths_;
  std::map<std::pair<uint32_t, event::StreamId>, event::Label> labels_;
  std::map<event::PoolId, event::Pool> pools_;
  std::optional<event::Gap> gap_;  // That has not ended.
  std::optional<event::Sighting> program_;
  std::vector<Total> recent_totals_;                  // Of a process, by name.
  std::map<std::string, Total, std::less<>> totals_;  // Of the run.
  format::OpenWork work_;
  format::OpenScopes open_;
  format::OpenCollectives collectives_;
  uint64_t collective_events_ = 0;
  uint64_t work_omitted_ = 0;  // Calls, launches and zones that those two have given up on.
  LiveAllocations allocations_;
};

}  // namespace gpurec::collector
