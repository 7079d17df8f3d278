#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "analysis/live/meter.h"
#include "analysis/live/slow_steps.h"
#include "analysis/live/triggers.h"

namespace gpurec::analysis {

// Takes the rows of a run that is under way. It tells of each event that is asked for, but for
// hangs, which make no row, and it keeps the run's vitals up to date.
// Ownership: borrows `triggers` and `vitals`. The latter may be null.
// Threads: one at a time.
class Lookout final : public model::Consumer {
 public:
  using Alarm = std::function<void(Incident)>;

  Lookout(const Triggers& triggers, Alarm alarm, Vitals* vitals);

  void OnRows(model::Batch batch) override;

  // It takes time in proportion to the work that is not yet settled, so once a second is enough.
  void OnSettled(Time time) override;

  void UpdateVitals(const model::Catalog& catalog);

  // After the last row.
  void Finish(const model::Catalog& catalog);

  // The launch of the latest GPU work, or the end of the latest zone.
  Time last_work() const { return last_work_; }

 private:
  void Add(const model::GpuOp& op) { last_work_ = std::max(last_work_, op.launched); }
  void Add(const model::Call& call);
  void Add(const model::Zone& zone);
  void Add(const model::Mark& mark);
  void Add(const model::AllocFailure& failure);
  void Add(const model::DeviceEvent& event);
  void Add(const OneOf<model::HostSample, model::DeviceMetric, model::Collective, model::Gap,
                       model::Allocation, model::Scratch, model::CounterValue, model::QueueEvent,
                       model::MemoryEvent, model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}
  void OnStep(const LiveStep& live);

  const Triggers& triggers_;
  Alarm alarm_;
  std::optional<Meter> meter_;
  std::optional<Summarizer> summarizer_;
  std::map<std::pair<const model::Device*, std::optional<uint32_t>>, SlowSteps> steps_;
  std::set<model::Id> faulted_;  // Processes.
  Time last_work_;
};

}  // namespace gpurec::analysis
