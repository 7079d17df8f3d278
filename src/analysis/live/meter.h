#pragma once

#include <map>
#include <vector>

#include "analysis/live/vitals.h"
#include "analysis/summary/summary.h"

namespace gpurec::analysis {

// Adds what one reading finds to the vitals, which may have had earlier readings.
// Ownership: borrows `vitals`.
// Threads: one at a time.
class Meter final : public model::Consumer {
 public:
  explicit Meter(Vitals& vitals) : vitals_(vitals) {}

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;
  void Add(const LiveStep& live);

  // Adds what does not come as rows.
  void Update(const Summarizer& summarizer, const model::Catalog& catalog);

 private:
  // The kernels of a graph, as its samples show them.
  struct Nodes {
    model::Id call = 0;
    uint64_t of_call = 0;
    uint64_t most = 1;
  };

  // The kernels of one collective.
  struct Meeting {
    std::vector<std::pair<Workload*, Duration>> members;
    Time end;
  };

  void Add(const model::GpuOp& op);
  void Add(const model::Collective& row);
  void Add(const model::DeviceSample& sample) { ConditionOf(*sample.device).sample = sample; }
  void Add(const model::DeviceEvent& event);
  void Add(const OneOf<model::Call, model::Zone, model::Mark, model::AllocFailure,
                       model::HostSample, model::DeviceMetric, model::Gap, model::Allocation,
                       model::Scratch, model::CounterValue, model::QueueEvent, model::MemoryEvent,
                       model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}
  Workload& WorkloadOf(const model::Device* device, std::optional<uint32_t> rank);
  Condition& ConditionOf(const model::Device& device);
  static void Conclude(const Meeting& meeting);
  void Raise(Duration& total, const void* source, Duration so_far);
  void UpdateKernels();
  void UpdatePools(const model::Catalog& catalog);

  Vitals& vitals_;
  std::map<std::pair<const model::Device*, std::optional<uint32_t>>, Workload*> workloads_;
  std::map<std::pair<model::Id, event::CohortId>, Nodes> nodes_;
  std::vector<Totals> kernels_;                                // By name, since the last update.
  std::vector<KernelTime*> kernel_times_;                      // By name.
  std::map<std::pair<uint64_t, uint64_t>, Meeting> meetings_;  // By group and sequence.
  model::Id last_collective_ = 0;                              // Its kernel.
  std::map<std::pair<const Duration*, const void*>, Duration> added_;
};

}  // namespace gpurec::analysis
