// The entry points: the one that the CUDA driver calls from cuInit, in the library that
// CUDA_INJECTION64_PATH names, and the Source with which a session comes and goes later.

#include <atomic>
#include <cstdio>
#include <optional>
#include <thread>

#include "record/recorder/guest.h"
#include "record/sources/common/cupti_search.h"
#include "record/sources/common/ticker.h"
#include "record/sources/cuda/calls.h"
#include "record/sources/cuda/counters/counters.h"
#include "record/sources/cuda/cupti/activity.h"
#include "record/sources/cuda/cupti/kineto.h"
#include "record/sources/cuda/stamps/engine.h"

namespace gpurec::cuda {
namespace {

using sources::Ticker;

// A result waits at most two of these: CUPTI keeps a buffer whose last record is unfinished.
constexpr auto kHarvestPeriod = std::chrono::milliseconds(50);

// How long a call that reports a GPU fault waits for the times of what ended before it.
constexpr auto kPatienceAtFault = std::chrono::milliseconds(250);

constexpr auto kPatienceForATick = std::chrono::seconds(1);

// The program may go on to start another tool, which fails unless we have left.
constexpr auto kPatienceToLeave = std::chrono::seconds(3);

// While we are away, CUPTI may be another tool's, and we make no call to it of our own.
enum class Presence : uint8_t { kAway, kHere, kLeaving };

void CUPTIAPI OnCallback(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data);

// Ownership: never destroyed, and CUPTI is never finalised: other threads may be inside either.
struct Backend {
  recorder::Recorder& recorder;
  Driver driver = Driver::Attach();
  Sharing& sharing = Sharing::Of(Cupti::Load(driver.Version()), recorder.clock(), OnCallback);
  Cupti cupti = sharing.ViewFor(Sharing::kUs);
  Devices devices{driver, recorder};
  LaunchStatus launches{};
  Buffers buffers{};
  Graphs graphs{cupti, driver, recorder};
  Timing timing{cupti};
  Activity activity{cupti, recorder, devices, buffers, graphs, launches};
  Counters* counters = nullptr;
  CUpti_SubscriberHandle subscriber = nullptr;
  std::atomic<Presence> presence = Presence::kAway;
  std::optional<Ticker> ticker{};
  Calls calls{{cupti, driver, recorder, devices, graphs, timing, launches, [this] {
                 if (ticker) ticker->TickNow(kPatienceAtFault);
               }}};
};

constinit Backend* backend = nullptr;

[[gnu::always_inline]] inline void RecordCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                                  const void* data) {
  if (Counters* counters = backend->counters) [[unlikely]] {
    recorder::Guarded(backend->recorder, [&] { counters->OnCallback(domain, id, data); });
  }
  recorder::Guarded(backend->recorder, [&] { backend->calls.OnCallback(domain, id, data); });
}

[[gnu::noinline]] void ShareCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void* data) {
  if (Sharing::IsForked()) return;
  Sharing& sharing = Sharing::Get();
  if (sharing.IsOurs(domain, id)) {
    RecordCallback(domain, id, data);
    // In a pause, or outside the sample, work must have no result even if CUPTI times it.
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && sharing.TimesOnlyForThem()) {
      const auto& call = *static_cast<const CUpti_CallbackData*>(data);
      if (call.callbackSite == CUPTI_API_ENTER) backend->launches.Drop(call.correlationId);
    }
  }
  sharing.Forward(domain, id, data);
}

void CUPTIAPI OnCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  if (Sharing::Diverts()) [[unlikely]] {
    ShareCallback(domain, id, data);
  } else {
    RecordCallback(domain, id, data);
  }
}

void LookForKineto() {
  if (ServeKineto(backend->sharing)) return;
  backend->recorder.Advise("PyTorch has another CUPTI than " + backend->cupti.path +
                           ", so torch.profiler cannot run beside gpurec; set GPUREC_CUPTI to "
                           "PyTorch's libcupti.so");
}

void Subscribe() {
  const auto subscribe = [] {
    return backend->cupti.subscribe(&backend->subscriber, OnCallback, nullptr);
  };
  if (subscribe() == CUPTI_SUCCESS) return;
  MoveKinetosSubscription(backend->sharing);
  backend->cupti.Check(subscribe(), "be subscribed to");
}

void Unsubscribe() {
  backend->timing.Stop();  // While we still see which threads are inside a launch.
  backend->cupti.unsubscribe(backend->subscriber);
  backend->sharing.Depart();
}

void Leave() {
  Unsubscribe();
  recorder::Guarded(backend->recorder, [] { backend->activity.HarvestAtExit(); });
  backend->sharing.ReleaseClock();
  backend->presence = Presence::kAway;
}

void Tick(Ticker::Tick tick) {
  const Presence presence = backend->presence;
  if (presence == Presence::kLeaving) Leave();
  if (presence != Presence::kHere) return;
  backend->recorder.NoteAlive();
  recorder::Guarded(backend->recorder, [&] {
    tick == Ticker::Tick::kLast ? backend->activity.HarvestAtExit() : backend->activity.Harvest();
  });
  // PyTorch may be imported after CUDA has started, and that takes many ticks.
  if (tick == Ticker::Tick::kRegular) recorder::Guarded(backend->recorder, LookForKineto);
}

sources::Source& TheSource();

void StartTicker() {
  backend->ticker.emplace("gpurec-cuda", kHarvestPeriod, Tick);
  backend->recorder.Join(TheSource());
  sources::FollowProcess(TheSource());
}

void Attach(recorder::Recorder& recorder, bool timed) {
  const recorder::SignalBlock for_cuptis_threads;
  if (backend == nullptr) backend = new Backend{.recorder = recorder};
  if (backend->presence != Presence::kAway)
    throw Error("CUPTI has not answered since the last recording ended; restart the program");
  const Cupti& cupti = backend->cupti;
  backend->graphs.ForgetExecs();
  backend->activity.Restart();
  Places::Forget(nullptr);

  LookForKineto();
  Subscribe();  // Before any other call, since it tells us whether CUPTI is free.
  CUpti_SubscriberHandle subscriber = backend->subscriber;
  backend->presence = Presence::kHere;
  try {
    backend->sharing.Arrive(backend->buffers, recorder);
    // CUPTI counts no instruction of a kernel that it times, and times none once it has counted.
    backend->timing.Forbid(recorder.settings().counters == ring::Counters::kSass);
    backend->timing.Start(timed);
    backend->calls.Enable(subscriber);
    backend->counters =
        Counters::Start(cupti, subscriber, backend->driver, backend->devices, recorder);
    if (!backend->ticker) StartTicker();
  } catch (const std::exception&) {
    Unsubscribe();
    backend->sharing.ReleaseClock();
    backend->presence = Presence::kAway;
    throw;
  }
  recorder.PollSources();
}

// Null unless we are subscribed in this process.
Ticker* TickerIfHere() {
  const bool here =
      !Sharing::IsForked() && backend != nullptr && backend->presence == Presence::kHere;
  return here && backend->ticker ? &*backend->ticker : nullptr;
}

class Cuda final : public sources::Source {
 public:
  const char* Start() noexcept override {
    recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
    // Loading the driver does not start it. After a fork there is no CUDA.
    if (recorder == nullptr || Sharing::IsForked() ||
        dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr)
      return nullptr;
    try {
      Attach(*recorder, true);
      // A tensor or a metric may be recorded before any call names its GPU.
      for (const uint32_t ordinal : backend->driver.DevicesInUse()) backend->devices.Find(ordinal);
      return nullptr;
    } catch (const std::exception& error) {
      std::snprintf(refusal_.data(), refusal_.size(), "CUDA cannot be recorded: %s", error.what());
      return refusal_.data();
    }
  }

  void Inherit(const sources::Holding& holding) noexcept override {
    if (holding.kind != sources::Holding::Kind::kFromTheDriver || TickerIfHere() == nullptr) return;
    recorder::Guarded(backend->recorder, [&] { backend->calls.memory().Inherit(holding); });
  }

  sources::TracedStream Locate(sources::NativeStream stream) noexcept override {
    if (stream.api != event::Api::kCuda || TickerIfHere() == nullptr) return {};
    Place place;
    recorder::Guarded(backend->recorder, [&] {
      place = backend->calls.places().Locate(static_cast<CUstream>(stream.handle));
    });
    return {place.device, place.stream};
  }

  void Flush(Duration patience) noexcept override {
    Ticker* ticker = TickerIfHere();
    if (ticker == nullptr) return;
    const Clock& clock = backend->recorder.clock();
    const Time deadline = clock.Now() + patience;
    const uint64_t round = backend->buffers.round();
    ticker->TickNow(kPatienceForATick);
    while (!backend->buffers.IsDoneWith(round) && !backend->launches.blind() &&
           clock.Now() < deadline) {
      std::this_thread::sleep_for(kHarvestPeriod);  // Stalls are counted in ticks.
      ticker->TickNow(kPatienceForATick);
    }
  }

  void OnFork(Fork stage) noexcept override {
    if (stage == Fork::kInChild) Sharing::NoteFork();
  }

  // After a session, CUPTI is free for another tool.
  void Stop(End end) noexcept override {
    if (end == End::kOfProcess) {
      if (!Sharing::IsForked() && backend->ticker) backend->ticker->Stop();
    } else if (Ticker* ticker = TickerIfHere()) {
      backend->presence = Presence::kLeaving;
      ticker->TickNow(kPatienceToLeave);
      if (Counters* counters = backend->counters)
        recorder::Guarded(backend->recorder, [&] { counters->Leave(); });
    }
  }

  bool MakeWay(const Clock& clock) noexcept override {
    try {
      if (Sharing::IsForked() || !HasKineto()) return false;
      // Whether the driver fits is asked when a recording starts, which also reports any failure.
      const Sharing& sharing =
          Sharing::Of(Cupti::Load(sources::kNewestCuda * 1000), clock, OnCallback);
      return ServeKineto(sharing) && !sharing.has_served();
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  std::array<char, 4096> refusal_{};
};

sources::Source& TheSource() { return sources::Lasting<Cuda>(); }

}  // namespace
}  // namespace gpurec::cuda

// Always reports success: whatever happens to us, CUDA must go on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() noexcept {
  using namespace gpurec;
  static constinit std::atomic<bool> called = false;
  if (called.exchange(true) || cuda::backend != nullptr) return 1;
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr) return 1;
  recorder::Guarded(*recorder, [&] {
    try {
      if (recorder->settings().budget_ppm != 0 && cuda::stamps::Start(*recorder)) return;
      cuda::Attach(*recorder, recorder->Admits());
    } catch (const std::runtime_error& error) {
      recorder->Note(std::string("CUDA was not recorded: ") + error.what());
    }
  });
  return 1;
}

gpurec::sources::Source* gpurec_backend_source(uint32_t abi) noexcept {
  return abi == gpurec::recorder::kBackendAbi ? &gpurec::cuda::TheSource() : nullptr;
}
