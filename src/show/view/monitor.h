#pragma once

#include <deque>
#include <map>
#include <memory>

#include "analysis/summary/summary.h"

namespace gpurec::view {

// What a run has been doing lately.
// Ownership: points into the Catalog of its rows.
struct Snapshot {
  struct Device {
    const model::Device* device = nullptr;
    std::optional<uint32_t> rank;
    uint64_t ops = 0;
    Duration busy{};
    std::optional<model::DeviceSample> sample;
  };

  template <class What>
  struct Total {
    const What* what = nullptr;
    uint64_t count = 0;
    Duration time{};
  };

  struct Steps {
    uint64_t count = 0;
    Duration median{};
    Duration p99{};
  };

  Duration window{};          // It ends with the newest event.
  bool partly_timed = false;  // The recording was paused or sampling in it.
  std::vector<Device> devices;
  std::vector<Total<model::Name>> kernels;  // With copies and fills. These two by time.
  std::vector<Total<model::Site>> lines;
  std::optional<Steps> steps;
};

// Keeps the last few seconds of the rows that pass, in bounded memory.
// Ownership: borrows the catalog that `Watch` is given.
// Threads: one at a time.
class Monitor final : public model::Consumer {
 public:
  explicit Monitor(Duration window) : window_(window), step_period_(window) {}

  // Must be called before any row.
  void Watch(const model::Catalog& catalog) { catalog_ = &catalog; }

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;

  // Takes the steps of what has come since they were last found.
  void Finish() { FindSteps(); }

  Snapshot Take() const;

  // The end of the newest operation or call.
  Time latest() const { return latest_; }

 private:
  // The window shrinks to fit.
  static constexpr size_t kMaxOps = size_t{1} << 20;

  struct Op {
    Time start;
    Time end;
    const model::Name* name = nullptr;
    const model::Path* line = nullptr;
    size_t device = 0;
  };

  void Add(const model::GpuOp& op);
  void Add(const model::Call& call) { Advance(call.start, call.end.value_or(call.start)); }
  void Add(const model::DeviceSample& sample) { samples_[sample.device] = sample; }
  void Add(const model::Gap& gap) { untimed_until_ = std::max(untimed_until_, gap.end); }
  void Add(const OneOf<model::HostSample, model::DeviceMetric, model::Collective, model::Allocation,
                       model::AllocFailure, model::Scratch, model::Zone, model::Mark,
                       model::CounterValue, model::QueueEvent, model::MemoryEvent,
                       model::Request> auto& /*unused*/) {}
  void Add(const event::Sample auto& /*unused*/) {}
  void Advance(Time start, Time end);
  static std::unique_ptr<analysis::Summarizer> NewStepFinder();
  void FindSteps();

  Duration window_;
  const model::Catalog* catalog_ = nullptr;
  std::deque<Op> ops_;
  Time earliest_ = Time::max();
  Time latest_ = Time::min();
  Time untimed_until_ = Time::min();
  Time shed_until_ = Time::min();
  std::vector<Snapshot::Device> devices_;
  std::map<std::pair<const model::Device*, std::optional<uint32_t>>, size_t> device_indexes_;
  std::map<const model::Device*, model::DeviceSample> samples_;

  // A summary can be taken only once, so each period has its own.
  std::unique_ptr<analysis::Summarizer> step_finder_ = NewStepFinder();
  Duration step_period_;
  std::optional<Time> step_period_start_;
  std::optional<Snapshot::Steps> steps_;
};

}  // namespace gpurec::view
