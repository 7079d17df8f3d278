// Signals, their times, and the thread that calls handlers.

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "stand_ins/hsa/runtime.h"

namespace stand_in {
namespace {

constexpr auto kPollPeriod = std::chrono::microseconds(50);
constexpr uint64_t kDeviceTicksAhead = uint64_t{1} << 40;

// Never freed, so that a use after its destruction is seen.
struct Signal {
  amd_signal_t fields{};
  bool of_a_copy = false;
};

Signal& Find(hsa_signal_t handle) {
  auto& signal = At<Signal>(handle.handle);
  Require(signal.fields.kind != AMD_SIGNAL_KIND_INVALID, "a destroyed signal is not used");
  return signal;
}

int64_t Load(hsa_signal_t signal) {
  return __atomic_load_n(&Find(signal).fields.value, __ATOMIC_ACQUIRE);
}

void Subtract(hsa_signal_t signal, hsa_signal_value_t amount) {
  const int64_t left = __atomic_sub_fetch(&Find(signal).fields.value, amount, __ATOMIC_ACQ_REL);
  Require(left >= 0, "a signal fires once for each piece of work");
}

bool Meets(int64_t value, hsa_signal_condition_t condition, int64_t other) {
  Require(condition == HSA_SIGNAL_CONDITION_LT, "the stand-in waits only for less");
  return value < other;
}

hsa_signal_value_t Wait(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t other,
                        uint64_t timeout, hsa_wait_state_t /*state*/) {
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const int64_t value = Load(signal);
    if (Meets(value, condition, other) || timeout == 0) return value;
  }
}

hsa_status_t Create(int64_t value, hsa_signal_t* handle) {
  auto* signal = new Signal;
  signal->fields.kind = AMD_SIGNAL_KIND_USER;
  signal->fields.value = value;
  *handle = {HandleOf(signal)};
  return HSA_STATUS_SUCCESS;
}

// As in ROCr, a stamp that was never written is translated like any other.
template <class Times>
hsa_status_t Translate(hsa_signal_t signal, Times* times) {
  static const uint64_t behind = kDeviceTicksAhead + (Mode("skew") ? 5'000 : 0);
  *times = {Find(signal).fields.start_ts - behind, Find(signal).fields.end_ts - behind};
  return HSA_STATUS_SUCCESS;
}

struct Handlers {
  void Add(std::function<void()> task) {
    const std::scoped_lock lock(mutex);
    added.push_back(std::move(task));
    changed.notify_one();
  }

  void Run() {
    for (std::unique_lock lock(mutex);; lock.lock()) {
      changed.wait(lock, [&] { return stopping || !added.empty(); });
      if (stopping) return;
      const auto tasks = std::exchange(added, {});
      lock.unlock();
      for (const auto& task : tasks) task();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::function<void()>> added;
  bool stopping = false;
  std::thread thread{&Handlers::Run, this};
};

Handlers* handlers = nullptr;

}  // namespace

void Complete(hsa_signal_t signal, uint64_t start, uint64_t end) {
  if (signal.handle == 0) return;
  if (start != 0) {
    __atomic_store_n(&Find(signal).fields.start_ts, start + kDeviceTicksAhead, __ATOMIC_RELAXED);
    __atomic_store_n(&Find(signal).fields.end_ts, end + kDeviceTicksAhead, __ATOMIC_RELAXED);
  }
  Subtract(signal, 1);
}

void MarkAsCopy(hsa_signal_t signal) { Find(signal).of_a_copy = true; }

void AwaitZero(hsa_signal_t signal) {
  Wait(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

void Post(std::function<void()> task) { handlers->Add(std::move(task)); }

void AwaitPosted() {
  std::atomic<bool> done = false;
  Post([&] { done = true; });
  while (!done) std::this_thread::sleep_for(kPollPeriod);
}

void StartHandlers() { handlers = new Handlers; }

void StopHandlers() {
  {
    const std::scoped_lock lock(handlers->mutex);
    handlers->stopping = true;
    handlers->changed.notify_one();
  }
  handlers->thread.join();
  delete std::exchange(handlers, nullptr);
}

void FillSignals(CoreApiTable& core, AmdExtTable& amd) {
  core.hsa_signal_create_fn = [](int64_t value, uint32_t, const hsa_agent_t*, hsa_signal_t* out) {
    return Create(value, out);
  };
  amd.hsa_amd_signal_create_fn = [](int64_t value, uint32_t, const hsa_agent_t*,
                                    uint64_t attributes, hsa_signal_t* out) {
    const bool polled = (attributes & HSA_AMD_SIGNAL_AMD_GPU_ONLY) != 0;
    if (polled && Mode("starved")) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    return Create(value, out);
  };
  core.hsa_signal_destroy_fn = [](hsa_signal_t signal) {
    Find(signal).fields.kind = AMD_SIGNAL_KIND_INVALID;
    return HSA_STATUS_SUCCESS;
  };
  core.hsa_signal_silent_store_relaxed_fn = [](hsa_signal_t signal, int64_t value) {
    __atomic_store_n(&Find(signal).fields.value, value, __ATOMIC_RELAXED);
  };
  core.hsa_signal_load_scacquire_fn = Load;
  core.hsa_signal_subtract_screlease_fn = Subtract;
  core.hsa_signal_wait_scacquire_fn = Wait;
  core.hsa_signal_wait_relaxed_fn = Wait;
  amd.hsa_amd_profiling_get_dispatch_time_fn = [](hsa_agent_t agent, hsa_signal_t signal,
                                                  hsa_amd_profiling_dispatch_time_t* times) {
    return agent.handle != kCpu.handle ? Translate(signal, times) : HSA_STATUS_ERROR_INVALID_AGENT;
  };
  amd.hsa_amd_profiling_get_async_copy_time_fn = [](hsa_signal_t signal,
                                                    hsa_amd_profiling_async_copy_time_t* times) {
    return Find(signal).of_a_copy ? Translate(signal, times) : HSA_STATUS_ERROR;
  };
}

}  // namespace stand_in
