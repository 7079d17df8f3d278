#pragma once

#include "analysis/lanes/joiner.h"
#include "analysis/lanes/stream_lanes.h"
#include "analysis/lanes/thread_lanes.h"
#include "analysis/summary/summary.h"

namespace gpurec::analysis {

// A timeline with the tracks that say why: steps, the critical path, the cause of each gap,
// collectives across ranks, frames, modules and metrics. They come from the analysis that the
// summary comes from, and lag the rows until Finish.
// Threads: one at a time.
class ExplainedTimeline : public model::Timeline {
 public:
  explicit ExplainedTimeline(SummaryOptions options);

  void OnRows(model::Batch batch) final;
  void OnSettled(Time time) final { summarizer_.OnSettled(time); }

  // For a trace that is still growing: draws what has waited since the last call.
  void CatchUp();

  // May be called once.
  Summary Finish(const model::Catalog& catalog);

 private:
  // Long enough for one thread's rows to catch up with another's.
  static constexpr size_t kRowsInARound = size_t{1} << 17;

  SummaryOptions Observed(SummaryOptions options);
  void Add(const model::GpuOp& op);
  void Add(const model::Zone& zone);
  void Add(const OneOf<model::Call, model::HostSample> auto& row) { threads_.Add(row); }
  void Add(const model::DeviceMetric& sample);
  void Add(const auto& /*drawn_as_it_is*/) {}
  void AddIdle(const model::IdlePart& part);
  void AddCritical(const model::Track& track, const Blame& part);
  void AddJoined(const Joined& joined);
  void AddSteps(const DeviceSummary& owner);
  model::Subject WaitFor(std::string_view cause, const model::Origin& origin);

  Summarizer summarizer_;
  StreamLanes streams_{*this};
  ThreadLanes threads_{*this};
  Joiner waits_{*this};
  size_t rows_in_round_ = 0;
  FlatMap<model::Id, const model::Process*> processes_;  // That have used a device.
  std::map<std::pair<const char*, const model::Path*>, std::string_view> wait_names_;
  std::map<uint32_t, std::pair<Time, double>> metric_ends_;  // By track.
};

}  // namespace gpurec::analysis
