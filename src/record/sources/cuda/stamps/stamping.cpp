#include "record/sources/cuda/stamps/stamping.h"

#include <algorithm>

#include "record/sources/cuda/stamps/device/kernels.h"
#include "record/sources/cuda/torch_profiler.h"

namespace gpurec::cuda::stamps {
namespace {

constexpr uint32_t kSamplesBetweenCalibrations = 12;

// A kernel that may start before the one ahead of it has ended would overlap its gate, and seem a
// microsecond shorter than it is. Waiting for all of that kernel is always allowed.
void ForwardInOrder(HookedCall& call) {
  std::array<CUlaunchAttribute, 16> attributes;
  CUlaunchConfig config = *call.Argument<const CUlaunchConfig*>(0);
  if (config.attrs != nullptr && config.numAttrs <= attributes.size()) {
    const auto kept = std::ranges::remove_copy(
        std::span(config.attrs, config.numAttrs), attributes.begin(),
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &CUlaunchAttribute::id);
    config.attrs = attributes.data();
    config.numAttrs = static_cast<unsigned>(kept.out - attributes.begin());
  }
  hooks::Words words = call.words;
  words[0] = reinterpret_cast<uintptr_t>(&config);
  call.ForwardWith(words);
}

}  // namespace

bool Stamping::Close(const Stamper::Lease& from, uint64_t mark) const {
  return station_.stamper.Close(queue_.handle, from, sample_.lease, queue_.MarkFor(mark));
}

Duration Stamping::Unblocked(Duration on_host) const {
  const Duration usual = station_.stamp_time;
  return usual > Duration::zero() ? std::min(on_host, 16 * usual) : on_host;
}

// The host's time counts while the GPU waits for the host, and the GPU's time otherwise.
bool Stamping::Mark(const event::Launch& launch) {
  // Where the GPU sets the pace, only a stamp can say when. Elsewhere a plain store does, for less.
  const bool may_stamp = queue_.runs_kernels && !IsTorchProfiling();
  const bool timed = may_stamp && 2 * queue_.unmarked.load() >= controller_.mark_period();
  queue_.NoteMarked(launch.time);
  const auto word = static_cast<uint64_t>(launch.id);
  if (timed || !queue_.slot || !station_.stamper.Mark(queue_.handle, queue_.MarkFor(word))) {
    sample_.lease = may_stamp ? station_.stamper.Lend(0) : nullptr;
    if (!sample_.lease || !Close(sample_.lease, word)) return false;
    sample_.op.launch = launch.id;
    sample_.began = launch.time;
    station_.harvest.Add(std::move(sample_));
  }
  controller_.ChargeMark(
      std::max(Unblocked(tools_.Now() - launch.time), station_.harvest.launch_pitch()));
  return true;
}

bool Stamping::Prepare(const event::Launch& launch, Cohort& cohort, Exec* exec) {
  const bool twinned = cohort.method == Method::kTwin;
  if (twinned &&
      (!exec->twin || exec->context != queue_.context ||
       (exec->last_stream != event::StreamId::kNone && exec->last_stream != queue_.stream))) {
    return false;
  }
  Stamper::Lease lease =
      station_.stamper.Lend(twinned ? exec->twin->layout()->stamps : size_t{kGateWords});
  if (!lease) return false;
  exec_ = exec;
  sample_ = {.lease = std::move(lease),
             .method = cohort.method,
             .cohort = &cohort,
             .twin = twinned ? exec->twin->layout() : nullptr,
             .op = {.launch = launch.id,
                    .device = launch.device,
                    .stream = launch.stream,
                    .graph = exec != nullptr ? exec->number : 0},
             .bytes = launch.bytes,
             .began = launch.time};
  return true;
}

bool Stamping::Run(HookedCall& call) {
  const uint32_t launches = queue_.launches;
  queue_.NoteMarked(call.began);
  if (sample_.twin) return RunTwin(call);
  return RunBetweenStamps(call) && queue_.launches == launches;
}

bool Stamping::RunTwin(HookedCall& call) {
  const Api& api = tools_.api;
  const Time before = tools_.Now();
  const bool ran = exec_->twin && api.replay(exec_->twin->exec(), queue_.handle) == CUDA_SUCCESS;
  ran ? call.Answer(CUDA_SUCCESS) : call.Forward();
  sample_.returned = tools_.Now();
  twin_failed_ = !ran && call.status == CUDA_SUCCESS;
  if (!ran) return false;
  // Its first replay takes it to the device.
  if (!std::exchange(exec_->twin_has_run, true))
    controller_.ChargeSetup(in_call_ = sample_.returned - before);
  closed_ = Close(sample_.twin->scratch,
                  static_cast<uint64_t>(sample_.op.launch) | event::Progress::kInclusiveBit);
  exec_->twin_was_last = api.record_event(exec_->after_twin, queue_.handle) == CUDA_SUCCESS;
  return closed_;
}

bool Stamping::RunBetweenStamps(HookedCall& call) {
  const Stamper& stamper = station_.stamper;
  const bool gated = sample_.method == Method::kGated;
  const bool started = gated ? stamper.Gate(queue_.handle, sample_.lease)
                             : stamper.Stamp(queue_.handle, sample_.lease);
  const Time forwarded = tools_.Now();
  TakesAConfig(call.entry) ? ForwardInOrder(call) : static_cast<void>(call.Forward());
  sample_.returned = tools_.Now();
  in_call_ = sample_.returned - forwarded;
  const bool taken = call.status == CUDA_SUCCESS;
  closed_ = started && Close(sample_.lease, taken ? static_cast<uint64_t>(sample_.op.launch) |
                                                        event::Progress::kInclusiveBit
                                                  : 0);
  sample_.opening = tools_.Now();
  stamper.OpenGate(sample_.lease);
  sample_.opened = tools_.Now();
  return closed_ && taken;
}

bool Stamping::Finish(bool good) {
  if (!closed_) return false;
  Harvest& harvest = station_.harvest;
  Cohort& cohort = *sample_.cohort;
  const Time began = sample_.began;
  const bool twinned = sample_.twin != nullptr;
  Duration on_device = 2 * harvest.launch_pitch();
  if (sample_.method == Method::kGated) on_device += kGateLinger;
  if (twinned) on_device += harvest.node_pitch() * static_cast<int64_t>(sample_.twin->stamps);
  if (!good) sample_.cohort = nullptr;
  harvest.Add(std::move(sample_));
  const Duration on_host = Unblocked(tools_.Now() - began - in_call_);
  controller_.ChargeSample(cohort, twinned ? on_host + on_device : std::max(on_host, on_device));
  if (twinned || !queue_.runs_kernels || ++station_.samples % kSamplesBetweenCalibrations != 0)
    return false;
  controller_.ChargeTiming(std::max(on_host, on_device));
  return true;
}

}  // namespace gpurec::cuda::stamps
