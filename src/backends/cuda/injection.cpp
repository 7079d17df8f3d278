// The entry point that the CUDA driver calls, from cuInit, in the library that
// CUDA_INJECTION64_PATH names.

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <optional>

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

uint64_t CUPTIAPI ReadClock() {
  return static_cast<uint64_t>(ToNs(backend->recorder.clock().Now()));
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

void Tick(Ticker::Tick tick) {
  recorder::Guarded(backend->recorder, [&] {
    tick == Ticker::Tick::kLast ? backend->activity.HarvestAtExit() : backend->activity.Harvest();
  });
}

void Start(recorder::Recorder& recorder) {
  const recorder::SignalBlock for_cuptis_threads;
  backend = new Backend{.recorder = recorder};
  const Cupti& cupti = backend->cupti;

  // First, since this is the step that tells us whether CUPTI is free.
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti.Check(cupti.subscribe(&subscriber, OnCallback, nullptr), "be subscribed to");
  try {
    cupti.Check(cupti.register_clock(ReadClock), "take our clock");
    cupti.Check(cupti.register_buffers(LendBuffer, TakeBufferBack), "take our buffers");
    backend->timing.Start(recorder.Admits());
    backend->calls.Enable(subscriber);
    backend->counters =
        Counters::Start(cupti, subscriber, backend->driver, backend->devices, recorder);
    backend->ticker.emplace("gpurec-cuda", kHarvestPeriod, Tick);
  } catch (const std::exception&) {
    cupti.unsubscribe(subscriber);
    throw;
  }
  recorder.LookForFrameworks();
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::atexit([] {
    if (!forked && backend->ticker) backend->ticker->Stop();
  });
}

}  // namespace
}  // namespace gpurec::cuda

// Always reports success: whatever happens to us, CUDA must go on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() noexcept {
  using namespace gpurec;
  static constinit std::atomic<bool> called = false;
  if (called.exchange(true)) return 1;
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr) return 1;
  recorder::Guarded(*recorder, [&] {
    try {
      cuda::Start(*recorder);
    } catch (const std::runtime_error& error) {
      recorder->Note(std::string("CUDA was not recorded: ") + error.what());
    }
  });
  return 1;
}
