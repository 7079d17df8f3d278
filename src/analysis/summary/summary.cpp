#include "analysis/summary/summary.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "analysis/summary/totals.h"
#include "base/number.h"

namespace gpurec::analysis {
namespace {

using model::GpuOp;
using model::OpKind;

// About what one ring holds, which is how far one process's chunks can lag another's.
constexpr size_t kSharedTimelineSlack = size_t{1} << 17;

// How many operations the timelines of a brief summary hold between them, and the least for one.
constexpr size_t kHeldWhenBrief = size_t{1} << 18;
constexpr size_t kFewestHeld = 256;

// Pinning is no slower than this, in bytes a nanosecond.
constexpr double kSlowestPinning = 0.5;

Entry Once(Duration length) { return {.count = 1, .total = length, .longest = length}; }

Direction DirectionOf(const GpuOp& copy) {
  if (model::IsOnHost(copy.destination)) return Direction::kToHost;
  return model::IsOnHost(copy.source) ? Direction::kToDevice : Direction::kNone;
}

const model::Name* ZoneOfWait(const Bucket& bucket) {
  if (bucket.during != nullptr) return bucket.during->site.name;
  return IsBetweenCalls(bucket.charge) ? bucket.name : nullptr;
}

// Of "ProfilerStep#12".
std::optional<uint64_t> ProfilerStepNumber(const model::Name* name) {
  constexpr std::string_view kStem = "ProfilerStep#";
  if (name == nullptr || !name->text.starts_with(kStem)) return std::nullopt;
  return ParseNumber<uint64_t>(std::string_view(name->text).substr(kStem.size()));
}

}  // namespace

Summarizer::Summarizer(SummaryOptions options)
    : options_(std::move(options)),
      changes_(Mendings()),
      buckets_(std::make_unique<Buckets>(options_.comm_patterns)),
      hardware_(options_.brief || options_.on_step ? nullptr : std::make_unique<Hardware>()) {
  changes_.resize(Replayed::kMostChanges);
  changes_[SummaryOptions::kAsked] = options_.asked;
}

void Summarizer::OnRows(model::Batch batch) {
  model::ForEachRow(batch, [this](const auto& row) { Add(row); });
}

// Finds the bucket of a piece of work. A graph that is timed as a whole counts as one kernel.
inline const Bucket* Summarizer::Book(const GpuOp& op) {
  const bool is_kernel = op.kind == OpKind::kKernel || op.kind == OpKind::kGraph;
  const Charge charge = is_kernel ? Charge::kKernel : Charge::kTransfer;
  if (options_.brief) return buckets_->Find(charge);
  BucketKey key = BucketKey::For(charge, op.name, op.origin);
  key.in_graph = op.graph != 0 || op.kind == OpKind::kGraph;
  if (!is_kernel) {
    key.is_copy = op.kind == OpKind::kCopy;
    key.pageable = key.is_copy && (op.source == model::Memory::kPageable ||
                                   op.destination == model::Memory::kPageable);
    if (key.is_copy) key.direction = DirectionOf(op);
  }
  return buckets_->Find(key);
}

[[gnu::always_inline]] inline Work& Summarizer::AddWork(const GpuOp& op, DeviceTimeline& timeline) {
  const Bucket* bucket = Book(op);
  if (op.bytes > 0 && !options_.brief) {
    Accumulate(RowOf(bytes_, op.name),
               op.bytes * (op.cohort == event::CohortId::kNone ? op.weight : 1));
  }
  Work& work = timeline.AddWork(op.start);
  work.end = op.end;
  work.launched = op.call != 0 ? std::min(op.launched, op.start) : op.start;
  work.bucket = bucket;
  work.process = static_cast<uint32_t>(op.process->id);
  if (!op.origin.inherited) last_host_->launcher = op.thread;
  work.thread = last_host_->launcher;
  work.stream = op.stream;
  work.call = op.call;
  work.has_collectives = op.has_collectives;
  const auto [x, y, z] = op.shape.grid;
  work.size = bucket->charge == Charge::kKernel
                  ? static_cast<float>(x) * static_cast<float>(y) * static_cast<float>(z)
                  : static_cast<float>(op.bytes);
  work.traced = op.process->run->is_ours() && op.cohort == event::CohortId::kNone &&
                op.device != nullptr && op.device->api == event::Api::kCuda;
  if (hardware_) work.Set(hardware_->Add(op, work));
  return work;
}

void Summarizer::Add(const GpuOp& op) {
  DeviceTimeline& timeline = TimelineOf(op);
  if (op.cohort != event::CohortId::kNone && (op.timed() || op.state == model::OpState::kUnsampled))
      [[unlikely]] {
    AddOfCohort(op, timeline);
    return;
  }
  if (!op.timed() || op.kind == OpKind::kUnknown || op.kind > OpKind::kGraph) {
    AddUntimed(op, timeline);
    return;
  }
  last_host_->recorded.AddTimed(op);
  if (!op.occupies_gpu()) [[unlikely]] {
    AddBesideGpu(op);
    return;
  }
  const Bucket* bucket = AddWork(op, timeline).bucket;
  if (op.sample != 0 && !options_.brief) extrapolation_.Add(op, bucket);
}

void Summarizer::AddOfCohort(const GpuOp& op, DeviceTimeline& timeline) {
  std::unique_ptr<CohortTotals>& cohorts = last_timeline_->cohorts;
  if (!cohorts) {
    cohorts = std::make_unique<CohortTotals>();
    timeline.ExpectReckoned();
  }
  if (op.timed()) {
    last_host_->recorded.AddTimed(op);
    cohorts->AddTimed(op, AddWork(op, timeline));
  } else {
    last_host_->recorded.AddUnsampled(op);
    if (op.bytes > 0 && !options_.brief) Accumulate(RowOf(bytes_, op.name), op.bytes);
    cohorts->AddUnsampled(op, Book(op), timeline);
  }
}

void Summarizer::AddBesideGpu(const GpuOp& op) {
  const Duration length = op.end - op.start;
  Count(beside_gpu_, op.name,
        {.count = op.weight, .total = Scaled(length, op.weight), .longest = length});
  uint64_t& bytes = RowOf(bytes_, op.name);
  Accumulate(bytes, op.bytes * op.weight);
  RowOf(beside_gpu_, op.name).bytes = bytes;
}

void Summarizer::AddUntimed(const GpuOp& op, DeviceTimeline& timeline) {
  if (hardware_) hardware_->AddUntimed(op);
  if (op.call != 0) {
    const bool ran = op.state != model::OpState::kUnfinished && !options_.brief;
    timeline.AddUntimed(op.launched, ran ? Book(op) : nullptr, op.call);
  } else if (op.timed()) {
    timeline.AddUntimed(op.start);
  }
  if (op.set_aside) {
    ++last_host_->recorded.timed_ops;  // Timing it cost as much.
    ++set_aside_ops_;
    if (op.sample != 0) {
      set_aside_.Count({.bucket = Book(op), .count = op.weight});
      if (!options_.brief) Accumulate(RowOf(bytes_, op.name), op.bytes * op.weight);
    }
  }
  if (op.state == model::OpState::kUnsampled) {
    last_host_->recorded.AddUnsampled(op);
  } else if (!op.timed()) {
    CountUntimed({.name = options_.brief ? nullptr : op.name,
                  .kind = op.kind,
                  .state = op.state,
                  .count = 1});
  }
}

void Summarizer::CountUntimed(Untimed more) {
  Untimed& row = untimed_[{more.state, more.kind, SlotOf(more.name)}];
  more.count += row.count;
  row = more;
}

void Summarizer::Add(const model::Call& call) {
  if (call.outcome == event::Outcome::kFaulted && !options_.brief) ending_.Add(call);
  if (!call.end) return;
  const Duration length = *call.end - call.start;
  NamedTotals& totals = Count(calls_, call.name, Once(length));
  if (totals.count == 1 && call.name != nullptr) {
    totals.call = CallKind::Of(call.name->text);
    totals.is_replay = call.name->text == "cuGraphLaunch";
  }
  const bool timed = call.outcome != event::Outcome::kUnsampled;
  if (totals.is_replay) HostOf(*call.process).recorded.replays.AddCall(length, timed);
  if (options_.brief) return;
  const std::optional<Charge> charge = HostOf(*call.process).calls.ChargeFor(call, totals.call);
  if (!charge) return;
  BucketKey key = BucketKey::For(*charge, call.name, call.origin);
  key.in_graph = totals.call.role == CallRole::kReplay;
  AddSpan(*call.process, {.start = call.start,
                          .end = *call.end,
                          .bucket = buckets_->Find(key),
                          .call = call.id,
                          .event = call.event,
                          .stream = call.stream,
                          .role = totals.call.role});
}

// The first release did not record the calls that pin memory, but only their allocations.
void Summarizer::Add(const model::Allocation& row) {
  const model::Pool& pool = *row.pool;
  HostOf(*pool.process).recorded.Add(row);
  const Duration longest = Scaled(Duration(1), static_cast<double>(row.bytes) / kSlowestPinning);
  if (options_.brief || pool.memory != model::Memory::kPinned ||
      pool.level != event::Level::kBacking || longest < HostLog::kLongestLaunch) {
    return;
  }
  AddSpan(*pool.process,
          {.start = row.allocated - std::min<Duration>(longest, std::chrono::hours(1)),
           .end = row.allocated,
           .bucket = buckets_->Find(BucketKey::For(Charge::kAllocating, pool.name, row.origin)),
           .inferred = true});
}

void Summarizer::Add(const model::AllocFailure& failure) {
  has_sdk_rows_ = true;
  if (!options_.brief) ending_.Add(failure);
}

void Summarizer::Add(const model::Zone& zone) {
  has_sdk_rows_ = true;
  if (zone.on_gpu) {
    AddStreamZone(zone);
    return;
  }
  if (!zone.start || !zone.end) return;
  const model::Name* name = options_.brief ? nullptr : zone.site.name;
  const Duration length = *zone.end - *zone.start;
  NamedTotals& totals = Count(host_zones_, name, Once(length));
  ++HostOf(*zone.process).recorded.zones;
  if (options_.brief) return;
  if (totals.count == 1) {
    totals.is_operator = zone.site.kind == event::SiteKind::kOperator;
    totals.loads_data = NamesALoader(name);
  }
  if (IsStep(totals)) {
    AddStep(zone, *zone.start, *zone.end);
  } else if (length >= HostLog::kShortestZone) {
    const BucketKey place{.stack = zone.frame, .zones = zone.nest, .charge = Charge::kHostGap};
    AddSpan(*zone.process, {.start = *zone.start,
                            .end = *zone.end,
                            .name = name,
                            .place = zone.nest != nullptr ? buckets_->Find(place) : nullptr,
                            .thread = zone.thread,
                            .loads_data = totals.loads_data});
  }
}

bool Summarizer::IsStep(NamedTotals& totals) const {
  if (!totals.is_step)
    totals.is_step = totals.name != nullptr && NamesAStep(totals.name->text, options_.step_name);
  return *totals.is_step;
}

// The times are the host's.
void Summarizer::AddStep(const model::Zone& zone, Time start, Time end) {
  const model::Name* name = zone.site.name;
  const StepLimit last = HostOf(*zone.process).last_limit;
  if (last.source != StepSource::kNone &&
      (last.source != StepSource::kZone || start + ((end - start) / 2) < last.time)) {
    return;  // It lies round the last step, or beside it on another thread.
  }
  // A profiler that works in cycles leaves out the steps between them.
  const std::optional<uint64_t> before = ProfilerStepNumber(last.name);
  const bool skips = before && ProfilerStepNumber(name) > *before + 1;
  if (skips && !zone.process->run->imported_from.empty()) AddHole(*zone.process, last.time);
  if (last.source == StepSource::kNone || skips) {
    AddLimit(*zone.process, {start, name, StepSource::kZone, StepLimit::Kind::kOpens});
  }
  AddLimit(*zone.process, {end, name, StepSource::kZone});
}

void Summarizer::Add(const model::Mark& mark) {
  has_sdk_rows_ = true;
  if (options_.brief) return;
  const model::Name* name = mark.site.name;
  if (options_.step_name.empty() ? mark.kind != event::MarkKind::kStep
                                 : name == nullptr || !NamesAStep(name->text, options_.step_name)) {
    return;
  }
  // PyTorch's steps come as zones too, which say where the last one ends.
  if (name != nullptr && name->text.starts_with("ProfilerStep#")) return;
  // Of several loops that mark their steps, the first to do so is followed.
  const StepLimit last = HostOf(*mark.process).last_limit;
  const bool same_loop = last.name == name || !options_.step_name.empty();
  if (last.source != StepSource::kMark || (same_loop && mark.time >= last.time)) {
    const auto kind =
        last.source != StepSource::kMark ? StepLimit::Kind::kOpens : StepLimit::Kind::kCloses;
    AddLimit(*mark.process, {mark.time, name, StepSource::kMark, kind});
  }
}

void Summarizer::Add(const model::Scratch& scratch) {
  has_sdk_rows_ = true;
  if (options_.brief) return;
  const Bucket* bucket =
      buckets_->Find(BucketKey::For(Charge::kScratch, scratch.kernel, scratch.origin));
  if (scratch.use_once && scratch.op == event::ScratchOp::kAlloc && scratch.kernel != nullptr) {
    use_once_scratch_[KeyOf(*scratch.process, scratch.device)].Count(bucket, scratch.start,
                                                                     scratch.end - scratch.start);
  }
  if (scratch.end == scratch.start) return;
  AddSpan(*scratch.process, {.start = scratch.start, .end = scratch.end, .bucket = bucket});
}

// The row of its kernel has come first. One with no kernel is laid to the process's first device.
void Summarizer::Add(const model::Collective& row) {
  if (options_.brief) return;
  roll_.Add(row);
  const std::vector<DeviceState*>& devices = HostOf(*row.process).devices;
  const auto found = std::ranges::find(devices, row.device, &DeviceState::device);
  if (!devices.empty())
    (found != devices.end() ? *found : devices.front())->timeline.collectives().Add(row);
}

void Summarizer::Add(const model::Gap& gap) {
  if (gap.kind == event::GapKind::kZonesLost) {
    zone_cutter_.Add(gap);
    return;
  }
  if (!options_.brief) roll_.Add(gap);
  if (hardware_) hardware_->Add(gap);
  Host& host = HostOf(*gap.process);
  was_paused_ |= gap.kind == event::GapKind::kPaused;
  if (gap.kind == event::GapKind::kUnsampled) {
    ++host.recorded.samples;
    // Its times are the device's. The launches say better which gap it is.
    if (host.recorded.unsampled_launches > 0) return;
  }
  if (host.devices.empty()) Touch(host).AddUntimed(gap.start);
  for (DeviceState* device : host.devices) Touch(*device).AddUntimed(gap.start);
  if (gap.kind == event::GapKind::kPaused) AddHole(*gap.process, gap.start);
}

void Summarizer::Add(const model::Sampled<event::Spending>& row) {
  if (row.process != nullptr) HostOf(*row.process).recorded.Add(row);
}

void Summarizer::Add(const model::HostSample& sample) {
  if (options_.brief) return;
  roll_.Add(sample);
  if (sample.length == Duration::zero()) return;
  AddSpan(*sample.process, SampledSpan{.start = sample.time - sample.length,
                                       .end = sample.time,
                                       .bucket = buckets_->Find(KeyFor(sample)),
                                       .thread = sample.inherited ? 0 : sample.thread});
}

template <class Span>
void Summarizer::AddSpan(const model::Process& process, Span span) {
  span.process = static_cast<uint32_t>(process.id);
  Host& host = HostOf(process);
  if (host.devices.empty()) Touch(host).host().Add(span);
  for (DeviceState* device : host.devices) Touch(*device).host().Add(span);
}

void Summarizer::AddLimit(const model::Process& process, StepLimit limit) {
  limit.process = static_cast<uint32_t>(process.id);
  Host& host = HostOf(process);
  host.last_limit = limit;
  Touch(host).Add(limit);
  for (DeviceState* device : host.devices) {
    if (Follows(*device, process)) Touch(*device).Add(limit);
  }
}

void Summarizer::AddHole(const model::Process& process, Time time) {
  if (options_.brief) return;
  const StepLimit hole{.time = time, .kind = StepLimit::Kind::kHole};
  Host& host = HostOf(process);
  Touch(host).Add(hole);
  for (DeviceState* device : host.devices) Touch(*device).Add(hole);
}

// Of one run's processes, the first that has steps is followed. Another run may be a later cycle of
// the same profiler.
bool Summarizer::Follows(DeviceState& device, const model::Process& process) {
  if (device.stepper == nullptr) device.stepper = &process;
  return device.stepper == &process || device.stepper->run != process.run;
}

// A timeline that has had no rows since it was last settled has nothing to fold.
void Summarizer::OnSettled(Time time) {
  time = zone_cutter_.Settle(time);
  if (options_.on_step) {
    SettleNow(time);
    return;
  }
  for (DeviceState* each : unsettled_timelines_) {
    each->unsettled = false;
    each->timeline.Settle(time, each->shared ? kSharedTimelineSlack : 0);
  }
  for (Host* host : unsettled_hosts_) {
    host->unsettled = false;
    host->timeline->Settle(time, 0);
  }
  unsettled_timelines_.clear();
  unsettled_hosts_.clear();
  last_process_ = nullptr;  // So that the next operation touches its timeline.
  if (hosts_with_timelines_.size() > next_release_) ReleaseTimelines();
}

// Once a process has ended, its own timeline is wanted only for steps that no device has.
void Summarizer::ReleaseTimelines() {
  std::erase_if(hosts_with_timelines_, [this](Host* host) {
    if (host->process->stage == model::Process::Stage::kOpen || zone_cutter_.Holds(*host->process))
      return false;
    if (!host->devices.empty() || host->last_limit.source == StepSource::kNone)
      host->timeline.reset();
    return true;
  });
  next_release_ = 2 * hosts_with_timelines_.size();
}

// The shares halve as the timelines double, so that few additions concern the others.
void Summarizer::ShareRoom(DeviceTimeline& added) {
  const size_t share = std::max(kHeldWhenBrief / std::bit_ceil(timelines_.size()), kFewestHeld);
  added.HoldAtMost(share);
  if (!std::has_single_bit(timelines_.size() - 1)) return;
  for (auto& [key, each] : timelines_) each.timeline.HoldAtMost(share);
}

void Summarizer::Forget(std::set<const model::Process*>& processes) {
  ReleaseTimelines();
  for (const auto& [key, each] : timelines_) processes.erase(each.process);
  std::erase_if(processes, [&](const model::Process* each) { return zone_cutter_.Holds(*each); });
  // Its share of the time is known only once its device's span is.
  std::pair<Duration, const model::Process*> costliest;
  for (const auto& [id, host] : hosts_) {
    if (!processes.contains(host.process)) continue;
    const auto cost = EstimateCost(*host.process, host.recorded, nullptr);
    if (cost && cost->time > costliest.first) costliest = {cost->time, host.process};
  }
  processes.erase(costliest.second);
  for (const model::Process* process : processes) {
    zone_cutter_.Forget(*process);
    const auto host = hosts_.extract(process->id);
    if (!host) continue;
    for (const DeviceState* device : host.mapped().devices) {
      if (device->cohorts) device->cohorts->Forget(*process);
    }
    const Recorded& recorded = host.mapped().recorded;
    forgotten_timed_ops_ += recorded.timed_ops + recorded.replays.nodes();
    forgotten_unsampled_ += recorded.unsampled_launches;
  }
}

TimelineOptions Summarizer::OptionsFor(const model::Process& process, const model::Device* device,
                                       bool has_work) {
  TimelineOptions timeline{
      .max_steps = options_.max_steps,
      .first_step = options_.first_step,
      .may_find_cycle = options_.all_work && !options_.brief && !options_.known_limits,
      .device = device};
  if (options_.replays && options_.all_work && !options_.brief) timeline.changes = changes_;
  if (options_.on_idle && options_.all_work) {
    timeline.on_idle = [this, device](const Blame& part, const Work& next) {
      const Bucket& bucket = *part.bucket;
      options_.on_idle({.device = device,
                        .process = next.process,
                        .start = part.start,
                        .end = part.end,
                        .cause = ToString(bucket.charge),
                        .call = std::max<model::Id>(part.call, 0),
                        .origin = bucket.origin(),
                        .zone = ZoneOfWait(bucket)});
    };
  }
  if (options_.on_critical) {
    timeline.on_critical = [this, &process, device](const Blame& part) {
      options_.on_critical(process, device, part);
    };
  }
  if (options_.on_step) {
    timeline.on_step = [this, &process, device, has_work](const Step& step, StepSource source,
                                                          const TimeSpent& spent) {
      if (has_work || HostOf(process).devices.empty())
        options_.on_step({process, device, step, source, spent});
    };
  }
  if (options_.start_of_steps) {
    timeline.whole_from = options_.start_of_steps(process, device);
  } else if (options_.narrowed) {
    timeline.whole_from.reset();
  }
  return timeline;
}

Summarizer::Host& Summarizer::HostOf(const model::Process& process) {
  return hosts_.try_emplace(process.id, &process).first->second;
}

DeviceTimeline& Summarizer::Touch(DeviceState& device) {
  if (!std::exchange(device.unsettled, true)) unsettled_timelines_.push_back(&device);
  return device.timeline;
}

DeviceTimeline& Summarizer::Touch(Host& host) {
  if (!host.timeline) {
    TimelineOptions options = OptionsFor(*host.process, nullptr, false);
    options.changes.reset();
    host.timeline = std::make_unique<DeviceTimeline>(*buckets_, std::move(options));
    hosts_with_timelines_.push_back(&host);
  }
  if (!std::exchange(host.unsettled, true)) unsettled_hosts_.push_back(&host);
  return *host.timeline;
}

Summarizer::TimelineKey Summarizer::KeyOf(const model::Process& process,
                                          const model::Device* device) {
  if (device == nullptr) return {process.rank, 0, 0};
  return {process.rank, device->ordinal, device->id};
}

inline DeviceTimeline& Summarizer::TimelineOf(const GpuOp& op) {
  if (last_process_ == op.process && last_timeline_->device == op.device) [[likely]] {
    return last_timeline_->timeline;
  }
  return ChangeTimeline(op);
}

Summarizer::DeviceState& Summarizer::StateOf(const model::Process& process,
                                             const model::Device* used) {
  const TimelineKey key = KeyOf(process, used);
  auto found = timelines_.find(key);
  if (found == timelines_.end()) {
    found = timelines_.try_emplace(key, *buckets_, OptionsFor(process, used, true), process, used)
                .first;
    if (options_.known_limits) {
      for (const StepLimit& limit : options_.known_limits(process, used))
        found->second.timeline.Add(limit);
    }
    if (options_.brief) ShareRoom(found->second.timeline);
  }
  DeviceState& device = found->second;
  Host& host = HostOf(process);
  if (std::ranges::count(host.devices, &device) == 0) {
    device.shared |= device.process != &process;
    // Nothing was recorded between one file and the next.
    for (const model::Run* run : {device.process->run, process.run}) {
      if (device.process->run == process.run || !run->start) continue;
      device.timeline.Add({.time = *run->start - Duration(1), .kind = StepLimit::Kind::kHole});
    }
    if (DeviceTimeline* first =
            host.devices.empty() ? host.timeline.get() : &host.devices[0]->timeline) {
      device.timeline.host().Merge(first->host(), static_cast<uint32_t>(process.id));
    }
    if (host.last_limit.source != StepSource::kNone && Follows(device, process)) {
      device.timeline.InheritSteps(*host.timeline);
    }
    host.devices.push_back(&device);
  }
  return device;
}

DeviceTimeline& Summarizer::ChangeTimeline(const GpuOp& op) {
  DeviceState& device = StateOf(*op.process, op.device);
  device.has_ops = true;
  zone_cutter_.NoteWork(*op.process, op.device);
  last_process_ = op.process;
  last_host_ = &HostOf(*op.process);
  last_timeline_ = &device;
  return Touch(device);
}

}  // namespace gpurec::analysis
