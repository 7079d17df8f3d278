#include "record/sources/cuda/stamps/engine.h"

#include <thread>

#include "record/recorder/guest.h"
#include "record/sources/common/ticker.h"
#include "record/sources/cuda/entry.h"
#include "record/sources/cuda/stamps/express.h"
#include "record/sources/cuda/torch_profiler.h"

namespace gpurec::cuda::stamps {
namespace {

using sources::Ticker;

constexpr auto kTickPeriod = std::chrono::milliseconds(50);
constexpr auto kSpendingPeriod = std::chrono::milliseconds(250);
constexpr auto kLongestTick = std::chrono::seconds(1);

// Ownership: never destroyed, since other threads may be inside a hook at exit.
class Engine final : public sources::Source {
 public:
  Engine(recorder::Recorder& recorder, hooks::Hooks& hooks) : tools_{recorder}, hooks_(hooks) {
    express::Open(hooks, calls_);
  }

  int Take(uint32_t call, hooks::Function target, const hooks::Words& words) {
    return calls_.Take(call, target, words);
  }

  sources::TracedStream Locate(sources::NativeStream stream) noexcept override {
    sources::TracedStream found;
    if (stream.api != event::Api::kCuda || forked_) return found;
    recorder::Guarded(tools_.recorder, [&] {
      Queues::Cache cache;
      const Queue& queue =
          queues_.Find(cache, tools_.CurrentContext(), static_cast<CUstream>(stream.handle));
      found = {queue.device, queue.stream};
    });
    return found;
  }

  void Pause(bool paused) override {
    const std::scoped_lock lock(mutex_);
    CountTime();
    paused_ = paused;
  }

  void Flush(Duration patience) noexcept override {
    if (forked_) return;
    const Time deadline = tools_.Now() + patience;
    for (ticker_.TickNow(kLongestTick); in_flight_ && tools_.Now() < deadline;
         ticker_.TickNow(kLongestTick)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // A child can make no use of its parent's CUDA.
  void OnFork(Fork stage) noexcept override {
    if (stage != Fork::kInChild) return;
    hooks_.handler = nullptr;
    express::Close();
    forked_ = true;
    new (&mutex_) std::mutex();
  }

  void Stop(End end) noexcept override {
    if (end == End::kOfProcess && !forked_) ticker_.Stop();
  }

 private:
  void CountTime() {
    const Time now = tools_.Now();
    const Time since = std::exchange(counted_until_, now);
    if (!paused_) unplanned_ += now - since;
  }

  void Tick(Ticker::Tick tick) {
    recorder::Recorder& recorder = tools_.recorder;
    recorder.NoteAlive();
    in_flight_ = queues_.Reap();
    if (tick == Ticker::Tick::kRegular) WatchTorchProfiler();
    std::unique_lock lock(mutex_);
    CountTime();
    // Too short a time would give wild rates.
    if (unplanned_ < kTickPeriod / 2 && tick == Ticker::Tick::kRegular) return;
    const Duration elapsed = std::exchange(unplanned_, {});
    lock.unlock();
    const Time now = tools_.Now();
    controller_.Plan(elapsed, queues_.CountActive(), recorder.Detail(now));

    if (now - spending_told_ < kSpendingPeriod && tick == Ticker::Tick::kRegular) return;
    event::Spending spending = controller_.TakeSpending();
    spending.time = spending_told_ = now;
    if (spending.active_ns + spending.logging_ns + spending.setup_ns > 0) recorder.Report(spending);
  }

  Tools tools_;
  hooks::Hooks& hooks_;
  Cohorts cohorts_;
  Controller controller_{tools_.recorder.settings().budget_ppm, cohorts_};
  Queues queues_{tools_, controller_};
  HookedCalls calls_{tools_, queues_, cohorts_, controller_};
  std::atomic<bool> in_flight_ = false;
  bool forked_ = false;
  Time spending_told_;
  std::mutex mutex_;  // For the next three.
  bool paused_ = !tools_.recorder.Admits();
  Time counted_until_ = tools_.Now();
  Duration unplanned_{};
  Ticker ticker_{"gpurec-cuda", kTickPeriod, [this](Ticker::Tick tick) {
                   recorder::Guarded(tools_.recorder, [&] { Tick(tick); });
                 }};
};

constinit Engine* engine = nullptr;

// Throws Error, which says why they cannot be used and what to do.
hooks::Hooks& FindHooks(const ring::Settings& settings) {
  if (settings.counters != ring::Counters::kNone) throw Error("--counters needs CUPTI");
  auto* found = static_cast<hooks::Hooks*>(dlsym(RTLD_DEFAULT, hooks::kSymbol));
  if (found == nullptr || found->calls != hooks::kCalls) {
    throw Error(
        "gpurec's hooks are not loaded; keep what it puts in LD_PRELOAD, and install it in a "
        "folder with no space or colon in its path");
  }
  if (!found->reached)
    throw Error(
        "the program's calls bypass gpurec's hooks, as those of a library loaded with "
        "RTLD_DEEPBIND do");
  return *found;
}

}  // namespace

bool Start(recorder::Recorder& recorder) {
  try {
    hooks::Hooks& hooks = FindHooks(recorder.settings());
    WatchTorchProfiler();
    try {
      engine = new Engine(recorder, hooks);
    } catch (const Error&) {
      throw Error("the NVIDIA driver is older than CUDA 12.4; upgrade it");
    }
    recorder.Join(*engine);
    sources::FollowProcess(*engine);
    recorder.PollSources();
    hooks.handler = [](uint32_t call, hooks::Function target, const hooks::Words& words) {
      return engine->Take(call, target, words);
    };
    return true;
  } catch (const Error& error) {
    recorder.Advise(std::string(kSampledByCupti) + error.what());
    return false;
  }
}

}  // namespace gpurec::cuda::stamps
