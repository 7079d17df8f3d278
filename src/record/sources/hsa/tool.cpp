// The entry points that ROCr calls in each library that HSA_TOOLS_LIB names: from the first
// hsa_init and the last hsa_shut_down, as often as the program starts it.

#include "record/recorder/guest.h"
#include "record/sources/common/ticker.h"
#include "record/sources/hsa/backend.h"
#include "record/sources/hsa/hip_streams.h"
#include "record/sources/hsa/other_route.h"
#include "record/sources/hsa/roctx.h"

namespace gpurec::hsa {
namespace {

using sources::Ticker;

constexpr auto kHarvestPeriod = std::chrono::milliseconds(20);

// Null in the child of a fork, which has no such thread.
constinit Ticker* ticker = nullptr;

constinit const HsaApiTable* started_with = nullptr;

// Or else the source on rocprofiler-sdk does, and this one is left with counters and old ROCTx.
constinit std::atomic<bool> records_work = false;

void Tick(Ticker::Tick tick) {
  Backend* current = backend;
  if (current == nullptr) return;
  const bool is_last = tick == Ticker::Tick::kLast;
  current->Harvest(is_last ? Queue::Holds::kIgnore : Queue::Holds::kRespect);
  if (!is_last) current->queues.RingStalled();
}

class Hsa final : public sources::Source {
 public:
  sources::TracedStream Locate(sources::NativeStream stream) noexcept override {
    sources::TracedStream found;
    if (stream.api != event::Api::kHsa || !records_work || ticker == nullptr) return found;
    recorder::Guarded(backend.load()->context.recorder,
                      [&] { found = FindQueueOfHipStream(stream.handle); });
    return found;
  }

  // A child cannot use its parent's runtime, but its exit handlers may call it.
  void OnFork(Fork stage) noexcept override {
    if (stage == Fork::kBefore) {
      Backend* current = backend;
      if (current != nullptr) current->context.results.lock();
      locked_ = current;
      return;
    }
    if (stage == Fork::kInChild) ticker = nullptr;
    if (locked_ == nullptr) return;
    if (stage == Fork::kInChild) {
      locked_->counters = nullptr;
      locked_->context.shut_down = true;
    }
    locked_->context.results.unlock();
  }

  // ROCr keeps a tool for as long as it runs, so a session's end changes nothing.
  void Stop(End end) noexcept override {
    if (end != End::kOfProcess || ticker == nullptr) return;
    if (Counters* counters = backend.load()->counters) counters->AtExit();
    backend.load()->queues.OnExit();
    ticker->Stop();
  }

 private:
  Backend* locked_ = nullptr;
};

void Start(recorder::Recorder& recorder, HsaApiTable& root) {
  if (const auto refusal = LiveTables::Refusal(root)) throw std::runtime_error(*refusal);
  const LiveTables tables(root);
  records_work = AskRocprofilerSource("gpurec_rocprofiler_records") != true;
  if (const auto harm = HarmOfIntercepting(); harm && records_work) throw std::runtime_error(*harm);
  if (ticker == nullptr) ticker = new Ticker("gpurec-hsa", kHarvestPeriod, Tick);
  if (backend.exchange(new Backend(recorder, tables)) == nullptr) {
    recorder.Join(sources::Lasting<Hsa>());
    sources::FollowProcess(sources::Lasting<Hsa>());
  }
  if (records_work) {
    HookEntries(tables);
    next.amd.hsa_amd_profiling_async_copy_enable_fn(true);
  } else {
    HookExecutables(tables);
  }
  ListenToRoctx(recorder);
}

}  // namespace
}  // namespace gpurec::hsa

// After false, the runtime goes on without us and does not call OnUnload.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* root, uint64_t /*version*/,
                                                      uint64_t /*failed_count*/,
                                                      const char* const* /*failed*/) noexcept {
  using namespace gpurec;
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr || root == nullptr) return false;
  bool started = false;
  recorder::Guarded(*recorder, [&] {
    try {
      // There is one `next`.
      if (const hsa::Backend* other = hsa::backend; other != nullptr && !other->context.shut_down) {
        if (root == hsa::started_with) return;  // By HSA_TOOLS_LIB, and this is the preload.
        throw std::runtime_error("the process has a second copy of its runtime; load only one");
      }
      hsa::Start(*recorder, *root);
      hsa::started_with = root;
      started = true;
    } catch (const std::runtime_error& error) {
      recorder->Note(std::string("ROCm was not recorded: ") + error.what());
    }
  });
  return started;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() noexcept {
  gpurec::hsa::Backend& ending = *gpurec::hsa::backend;
  if (ending.counters != nullptr) ending.counters->OnShutDown();
  ending.transfers.Harvest();
  ending.queues.OnShutDown();
  ending.memory.OnShutDown();
}
