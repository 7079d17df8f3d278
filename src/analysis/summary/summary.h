#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/findings/wording.h"
#include "analysis/hardware/hardware.h"
#include "analysis/ranks/roll.h"
#include "analysis/requests/requests.h"
#include "analysis/summary/breakdown.h"
#include "analysis/summary/call_filter.h"
#include "analysis/summary/cohorts.h"
#include "analysis/summary/ending.h"
#include "analysis/summary/estimate.h"
#include "analysis/zones/lengths.h"
#include "read/model/answer_rows.h"
#include "read/model/catalog.h"

namespace gpurec::analysis {

// Work that has no times, and why.
struct Untimed {
  const model::Name* name = nullptr;
  model::OpKind kind{};
  model::OpState state{};
  uint64_t count = 0;
};

struct LossTotal {
  event::LossKind kind{};
  uint64_t count = 0;
};

// Points into the Catalog that it was made from, and into itself, so it can only be moved. Totals
// are by time, the largest first, and count only timed work.
struct Summary {
  bool complete = false;
  uint64_t lost = 0;
  std::vector<LossTotal> losses;
  std::string wholeness;  // See DescribeWholeness.
  Time start;
  std::vector<DeviceSummary> devices;
  std::vector<DeviceSummary> hosts;  // The processes that have steps and use no device.
  std::vector<Totals> kernels;
  std::vector<Totals> transfers;  // Copies and fills, with those that do not occupy the GPU.
  std::vector<Totals> calls;
  std::vector<Totals> host_zones;
  std::vector<Totals> gpu_zones;
  std::vector<Untimed> untimed;

  // Launches that were not timed on purpose. If `estimated`, the totals of kernels and transfers
  // and `work` are scaled up to stand for them too. So are the figures of a device that has a
  // `busy_error`.
  uint64_t unsampled = 0;
  bool estimated = false;
  std::optional<RecorderCost> recorder_cost;  // In the process where it is largest.

  // If the traces have dropped their past: since when they are whole, and the kernels of all time.
  std::optional<Time> kept_from;
  std::vector<Totals> whole_run_kernels;

  // Of the device or the host that has the most.
  Steps steps;
  std::optional<Duration> start_up;  // From `start` to the first of them that is steady.

  // The work of all the devices, and the part of it that has an origin.
  TimeSpent work;
  Share all_work;
  Share with_origin;

  bool knows_idle = true;  // If not, the only findings are endings and stalls.

  // Most times could not be true. What is left, often only start-up, does not show how busy the
  // devices were.
  bool mostly_set_aside = false;

  // Some zones carry the ids of requests. Those that are wanted take a reading of their own.
  bool has_requests = false;
  std::vector<RequestSpan> requests;

  bool narrowed = false;
  Ranks ranks;
  Roll roll;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::string why_empty;  // Set when there is no GPU work, and nothing from the SDK.
  std::unique_ptr<Buckets> buckets;
  std::unique_ptr<Hardware> hardware;  // Null if it is brief, or made of digests.
};

// The rows of `--by`. Work and idle time are those of the whole run, and the critical path is that
// of the steady state.
std::vector<Share> BreakDown(const Summary& summary, const BreakdownOptions& options);

// The device whose steps the summary has, or else the first. Null if there is none.
const DeviceSummary* LeadingDevice(const Summary& summary);

// Whether zones stand for the work of all its devices, and it has some.
bool IsOfZones(const Summary& summary);

// When the earliest trace starts. The times that people read and type count from here.
Time StartOf(const model::Catalog& catalog);

// A step of a run that is under way.
struct LiveStep {
  const model::Process& process;  // The first to use the device.
  const model::Device* device;    // Null if it uses none.
  const Step& step;
  StepSource source;
  const TimeSpent& spent;
};

struct SummaryOptions {
  std::string step_name;  // Of the zone or the mark that is a step. Empty for the usual ones.
  std::vector<std::string> comm_patterns;  // In lower case.
  size_t max_steps = size_t{1} << 14;      // For each device. Past it, a sample of them is kept.
  bool narrowed = false;                   // Some rows have been left out,
  bool all_work = true;  // but none that ran in a gap between those that are left.

  // Only the figures of a headline: no names, origins, steps or causes. It then takes a few
  // megabytes, however many of those and of devices there are.
  bool brief = false;

  // If they were narrowed to some steps: the number of the first, and when it starts on a device.
  uint64_t first_step = 1;
  std::function<Time(const model::Process&, const model::Device*)> start_of_steps;

  // Where those steps end, if they were found from a sequence that only the whole trace shows.
  std::function<std::vector<StepLimit>(const model::Process&, const model::Device*)> known_limits;

  bool replays = true;  // If not, there is no critical path, and savings mean nothing.

  // The run is replayed with this too, as the change kAsked. It borrows its scales.
  static constexpr size_t kAsked = Replayed::kMostChanges - 1;
  WhatIf asked;

  // Is given each part of a device's idle time, as it becomes known.
  std::function<void(const model::IdlePart&)> on_idle;

  // The same for its critical path. The process is the first to use the device.
  std::function<void(const model::Process&, const model::Device*, const Blame&)> on_critical;

  // Is given each collective that is matched across ranks, during Finish.
  OnJoined on_joined;

  // If set, it is given each step as soon as that is settled, and there is no Finish.
  std::function<void(const LiveStep&)> on_step;
};

// Fills in what follows from the summary's devices and totals, and from the catalog: its health,
// its steps, its ranks and its findings.
void Conclude(Summary& summary, const model::Catalog& catalog, const SummaryOptions& options);

// Sums up the rows that pass, in memory that does not grow with their number.
class Summarizer final : public model::Consumer {
 public:
  explicit Summarizer(SummaryOptions options = {});

  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override;
  bool MayRunAside() const override {
    return !options_.brief && !options_.on_idle && !options_.on_critical && !options_.on_step;
  }

  // Only when brief, and just settled. Keeps only sums of these processes, which have ended, and
  // takes out of the set those whose rows it needs.
  void Forget(std::set<const model::Process*>& processes);

  // These two go with `on_step`. A device has only what DeviceTimeline::SoFar gives.
  std::vector<DeviceSummary> DevicesSoFar() const;
  std::vector<std::pair<const model::Process*, Duration>> CostsSoFar() const;

  // May be called once.
  Summary Finish(const model::Catalog& catalog);

 private:
  struct DeviceState {
    DeviceState(Buckets& buckets, TimelineOptions options, const model::Process& first,
                const model::Device* used)
        : timeline(buckets, std::move(options)), device(used), process(&first) {}

    DeviceTimeline timeline;
    const model::Device* device = nullptr;
    const model::Process* process = nullptr;
    const model::Process* stepper = nullptr;  // The process whose steps it follows.

    bool shared = false;  // By several processes, whose chunks may lag one another.
    bool has_ops = false;
    bool unsettled = false;
    std::unique_ptr<CohortTotals> cohorts;  // Null unless some of its work has one.
  };

  struct Host {
    const model::Process* process = nullptr;

    // With no work. It has the steps, and what a device that is used later must know. Null until
    // there is any of that, and again once nothing can need it.
    std::unique_ptr<DeviceTimeline> timeline;
    std::vector<DeviceState*> devices;
    StepLimit last_limit;
    CallFilter calls;
    Recorded recorded;
    uint32_t launcher = 0;  // The last thread that launched work of its own.
    bool unsettled = false;
  };

  // What is learnt once from a name.
  struct NamedTotals : Totals {
    CallKind call;
    bool loads_data = false;
    std::optional<bool> is_step;
    bool is_replay = false;
  };

  void Add(const model::GpuOp& op);
  void AddUntimed(const model::GpuOp& op, DeviceTimeline& timeline);
  void CountUntimed(Untimed more);
  void AddOfCohort(const model::GpuOp& op, DeviceTimeline& timeline);
  Work& AddWork(const model::GpuOp& op, DeviceTimeline& timeline);
  void AddBesideGpu(const model::GpuOp& op);
  const Bucket* Book(const model::GpuOp& op);
  void Add(const model::Call& call);
  void Add(const model::Zone& zone);
  bool IsStep(NamedTotals& totals) const;
  void AddStep(const model::Zone& zone, Time start, Time end);
  ZoneCutter NewZoneCutter();
  void AddStreamZone(const model::Zone& zone);
  void AddPiece(const ZonePiece& piece);
  std::vector<LongRun> LongRunsOf(const DeviceState& device) const;
  void Add(const model::Mark& mark);
  void Add(const model::Scratch& scratch);
  void Add(const model::Gap& gap);
  void Add(const model::HostSample& sample);
  void Add(const model::Collective& row);
  void Add(const model::DeviceSample& sample) { power_[sample.device].Add(sample); }
  void Add(const model::DeviceMetric& row) {
    if (hardware_) hardware_->Add(row);
  }
  void Add(const model::Allocation& row);
  void Add(const model::AllocFailure& failure);
  void Add(const model::Request& /*request*/) { has_requests_ = true; }
  void Add(const model::DeviceEvent& event) { ending_.Add(event); }
  void Add(const model::Sampled<event::Spending>& row);
  void Add(const event::Sample auto& /*unused*/) {}
  void Add(const OneOf<model::CounterValue, model::QueueEvent,
                       model::MemoryEvent> auto& /*of_the_sdk*/) {
    has_sdk_rows_ = true;
  }

  TimelineOptions OptionsFor(const model::Process& process, const model::Device* device,
                             bool has_work);
  DeviceState& StateOf(const model::Process& process, const model::Device* used);
  DeviceTimeline& TimelineOf(const model::GpuOp& op);
  DeviceTimeline& ChangeTimeline(const model::GpuOp& op);
  Host& HostOf(const model::Process& process);
  DeviceTimeline& Touch(DeviceState& device);
  DeviceTimeline& Touch(Host& host);
  void SettleNow(Time time);
  void ReleaseTimelines();
  void ShareRoom(DeviceTimeline& added);
  template <class Span = HostSpan>
  void AddSpan(const model::Process& process, Span span);
  void AddLimit(const model::Process& process, StepLimit limit);
  void AddHole(const model::Process& process, Time time);
  static bool Follows(DeviceState& device, const model::Process& process);
  void FinishTimelines(Summary& summary);
  void FinishHardware(DeviceSummary& row);
  void FinishCohorts(CohortTotals& cohorts, DeviceSummary& row);
  void SumWork(Summary& summary);
  void EstimateCosts(Summary& summary) const;

  using TimelineKey = std::tuple<std::optional<uint32_t>, uint32_t, model::Id>;
  using UntimedKey = std::tuple<model::OpState, model::OpKind, size_t>;

  static TimelineKey KeyOf(const model::Process& process, const model::Device* device);

  SummaryOptions options_;
  std::vector<WhatIf> changes_;
  std::unique_ptr<Buckets> buckets_;
  std::unique_ptr<Hardware> hardware_;
  std::map<TimelineKey, DeviceState> timelines_;
  std::map<model::Id, Host> hosts_;
  std::vector<DeviceState*>
      unsettled_timelines_;  // These two have had rows since the last settling.
  std::vector<Host*> unsettled_hosts_;
  std::vector<Host*> hosts_with_timelines_;  // Less those that have ended and keep theirs.
  size_t next_release_ = 0;
  const model::Process* last_process_ = nullptr;  // These three are of the last operation.
  Host* last_host_ = nullptr;
  DeviceState* last_timeline_ = nullptr;
  ZoneCutter zone_cutter_ = NewZoneCutter();
  std::map<std::pair<model::Id, const model::Device*>, ZoneLengths> zone_lengths_;  // By process.
  Extrapolation extrapolation_;
  BucketSums corrections_;  // From the cohorts, as is the next.
  std::vector<CohortTotals::Error> cohort_errors_;
  BucketSums set_aside_;         // How many operations the samples with false times stood for.
  std::vector<uint64_t> bytes_;  // These by name.
  std::vector<Totals> beside_gpu_;
  std::vector<NamedTotals> calls_;
  std::vector<NamedTotals> host_zones_;
  std::vector<NamedTotals> gpu_zones_;
  std::map<const model::Device*, PowerLog> power_;
  std::map<TimelineKey, BucketSums> use_once_scratch_;
  std::map<UntimedKey, Untimed> untimed_;
  EndingWatch ending_;
  RollKeeper roll_;
  uint64_t set_aside_ops_ = 0;
  uint64_t forgotten_timed_ops_ = 0;
  uint64_t forgotten_unsampled_ = 0;
  bool has_sdk_rows_ = false;
  bool has_requests_ = false;
  bool was_paused_ = false;
};

}  // namespace gpurec::analysis
