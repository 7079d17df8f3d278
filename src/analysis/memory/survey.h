#pragma once

#include <map>
#include <vector>

#include "analysis/summary/summary.h"

namespace gpurec::analysis {

// The moments at which memory is worth a look, by the ids of rows, which hold for a second reading.
struct MemorySurvey {
  struct Pool {
    Time peak_time;
    model::Id process = 0;
    model::Id device = 0;
    bool is_inner = false;  // It lies within backing pools.
  };

  struct Process {
    Time first = Time::max();  // Of its launches and allocations.
    Time last = Time::min();
    std::vector<Time> looks;  // Evenly through its steady state: where steps end, if it has any.
    uint64_t steps = 0;       // Between the first look and the last.
    bool has_device_pools = false;  // Backing ones, that say so.
  };

  std::map<model::Id, Pool> pools;
  std::map<model::Id, Process> processes;
  std::map<model::Id, model::DeviceSample> fullest;  // With no `device`.
  Time start;
};

class MemorySurveyor final : public model::Consumer {
 public:
  explicit MemorySurveyor(const SummaryOptions& options) : summarizer_(options) {}

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override { summarizer_.OnSettled(time); }

  // May be called once.
  MemorySurvey Finish(const model::Catalog& catalog);

 private:
  // A row knows what was live after it, but if rows are narrowed to a window, that may count some
  // that went before the window. Until the first free that we see, the rows' own sum is right.
  struct Peak {
    Time first_free;
    uint64_t opening_bytes = 0;
    Time opening_time;
    uint64_t later_bytes = 0;
    Time later_time;
  };

  void Add(const model::Allocation& row);
  void Add(const model::GpuOp& op);
  void Add(const model::DeviceSample& sample);
  void Add(const OneOf<model::Call, model::Gap, model::HostSample, model::DeviceMetric,
                       model::Collective, model::AllocFailure, model::Scratch, model::Zone,
                       model::Mark, model::CounterValue, model::QueueEvent, model::MemoryEvent,
                       model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}
  void NoteActivity(const model::Process& process, Time time);

  Summarizer summarizer_;
  MemorySurvey survey_;
  std::map<const model::Pool*, Peak> peaks_;
};

}  // namespace gpurec::analysis
