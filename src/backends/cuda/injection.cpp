// The entry points: the one that the CUDA driver calls from cuInit, in the library that
// CUDA_INJECTION64_PATH names, and those with which a session comes and goes later.

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <optional>
#include <thread>

#include "backends/cuda/activity.h"
#include "backends/cuda/calls.h"
#include "backends/cuda/counters.h"
#include "recorder/guest.h"
#include "recorder/ticker.h"

namespace gpurec::cuda {
namespace {

using recorder::Ticker;

// A result waits at most two of these: CUPTI keeps a buffer whose last record is unfinished.
constexpr auto kHarvestPeriod = std::chrono::milliseconds(50);

// How long a call that reports a GPU fault waits for the times of what ended before it.
constexpr auto kPatienceAtFault = std::chrono::milliseconds(250);

constexpr auto kPatienceForATick = std::chrono::seconds(1);

// The program may go on to start another tool, which fails unless we have left.
constexpr auto kPatienceToLeave = std::chrono::seconds(3);

// While we are away, CUPTI may be another tool's, and we make no call to it.
enum class Presence : uint8_t { kAway, kHere, kLeaving };

// Ownership: never destroyed, and CUPTI is never finalised: other threads may be inside either.
struct Backend {
  recorder::Recorder& recorder;
  Driver driver = Driver::Attach();
  Cupti cupti = Cupti::Load(driver.Version());
  Devices devices{driver, recorder};
  Ledger ledger{};
  Buffers buffers{};
  Graphs graphs{cupti, driver, recorder};
  Timing timing{cupti};
  Activity activity{cupti, recorder, devices, buffers, graphs, ledger};
  Counters* counters = nullptr;
  CUpti_SubscriberHandle subscriber = nullptr;
  std::atomic<Presence> presence = Presence::kAway;
  std::optional<Ticker> ticker{};
  Calls calls{{cupti, driver, recorder, devices, graphs, timing, ledger, [this] {
                 if (ticker) ticker->TickNow(kPatienceAtFault);
               }}};
};

// CUPTI's buffer and clock callbacks take no argument of ours.
constinit Backend* backend = nullptr;

// CUDA cannot be used after a fork, but a child may try, and it runs our exit handler.
constinit std::atomic<bool> forked = false;

void CUPTIAPI OnCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  if (forked.load(std::memory_order_relaxed)) return;
  if (Counters* counters = backend->counters) [[unlikely]] {
    recorder::Guarded(backend->recorder, [&] { counters->OnCallback(domain, id, data); });
  }
  recorder::Guarded(backend->recorder, [&] { backend->calls.OnCallback(domain, id, data); });
}

// It cannot be taken back, so for the next tool it is CUPTI's own clock.
uint64_t CUPTIAPI ReadClock() {
  const bool ours = backend->presence.load(std::memory_order_relaxed) != Presence::kAway;
  const Duration now = ours ? backend->recorder.clock().Now().time_since_epoch()
                            : std::chrono::system_clock::now().time_since_epoch();
  return static_cast<uint64_t>(now.count());
}

void CUPTIAPI LendBuffer(uint8_t** memory, size_t* size, size_t* max_records) {
  const std::span<uint8_t> buffer = forked ? std::span<uint8_t>() : backend->buffers.Lend();
  *memory = buffer.data();
  *size = buffer.size();
  *max_records = 0;
}

void CUPTIAPI TakeBufferBack(CUcontext /*unused*/, uint32_t /*unused*/, uint8_t* memory,
                             size_t /*size*/, size_t filled) {
  if (!forked) backend->buffers.TakeBack(memory, filled);
}

void Leave() {
  backend->cupti.unsubscribe(backend->subscriber);
  backend->timing.Stop();
  recorder::Guarded(backend->recorder, [] { backend->activity.HarvestAtExit(); });
  backend->presence = Presence::kAway;
}

void Tick(Ticker::Tick tick) {
  const Presence presence = backend->presence;
  if (presence == Presence::kLeaving) Leave();
  if (presence != Presence::kHere) return;
  recorder::Guarded(backend->recorder, [&] {
    tick == Ticker::Tick::kLast ? backend->activity.HarvestAtExit() : backend->activity.Harvest();
  });
}

void StartTicker() {
  backend->ticker.emplace("gpurec-cuda", kHarvestPeriod, Tick);
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::atexit([] {
    if (!forked && backend->ticker) backend->ticker->Stop();
  });
}

void Start(recorder::Recorder& recorder, bool timed) {
  const recorder::SignalBlock for_cuptis_threads;
  if (backend == nullptr) backend = new Backend{.recorder = recorder};
  if (backend->presence != Presence::kAway) throw Error("CUPTI hangs; restart the program");
  const Cupti& cupti = backend->cupti;
  backend->graphs.ForgetExecs();
  backend->activity.Restart();
  Places::Forget(nullptr);

  // First, since this is the step that tells us whether CUPTI is free.
  CUpti_SubscriberHandle& subscriber = backend->subscriber;
  cupti.Check(cupti.subscribe(&subscriber, OnCallback, nullptr), "be subscribed to");
  backend->presence = Presence::kHere;
  try {
    cupti.Check(cupti.register_clock(ReadClock), "take our clock");
    cupti.Check(cupti.register_buffers(LendBuffer, TakeBufferBack), "take our buffers");
    backend->timing.Start(timed);
    backend->calls.Enable(subscriber);
    backend->counters =
        Counters::Start(cupti, subscriber, backend->driver, backend->devices, recorder);
    if (!backend->ticker) StartTicker();
  } catch (const std::exception&) {
    cupti.unsubscribe(subscriber);
    backend->timing.Stop();
    backend->presence = Presence::kAway;
    throw;
  }
  recorder.LookForFrameworks();
}

// Null unless we are subscribed in this process.
Ticker* TickerIfHere() {
  const bool here = !forked && backend != nullptr && backend->presence == Presence::kHere;
  return here && backend->ticker ? &*backend->ticker : nullptr;
}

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
      cuda::Start(*recorder, recorder->Admits());
    } catch (const std::runtime_error& error) {
      recorder->Note(std::string("CUDA was not recorded: ") + error.what());
    }
  });
  return 1;
}

const char* gpurec_backend_attach() noexcept {
  using namespace gpurec;
  static constinit std::array<char, 4096> cause{};
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr) return "its backend is of another version; install gpurec again";
  // Loading the driver does not start it. After a fork there is no CUDA.
  if (cuda::forked || dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) return nullptr;
  try {
    cuda::Start(*recorder, true);
    return nullptr;
  } catch (const std::exception& error) {
    cause[std::string_view(error.what()).copy(cause.data(), cause.size() - 1)] = '\0';
    return cause.data();
  }
}

void gpurec_backend_settle(int64_t patience_ns) noexcept {
  using namespace gpurec;
  using namespace gpurec::cuda;
  Ticker* ticker = TickerIfHere();
  if (ticker == nullptr) return;
  const Clock& clock = backend->recorder.clock();
  const Time deadline = clock.Now() + Duration(patience_ns);
  const uint64_t round = backend->buffers.round();
  ticker->TickNow(kPatienceForATick);
  while (!backend->buffers.IsDoneWith(round) && !backend->ledger.blind() &&
         clock.Now() < deadline) {
    std::this_thread::sleep_for(kHarvestPeriod);  // Stalls are counted in ticks.
    ticker->TickNow(kPatienceForATick);
  }
}

void gpurec_backend_detach() noexcept {
  using namespace gpurec::cuda;
  if (Ticker* ticker = TickerIfHere()) {
    backend->presence = Presence::kLeaving;
    ticker->TickNow(kPatienceToLeave);
  }
}
