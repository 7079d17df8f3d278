#include "record/sdk/state.h"

#include "base/process.h"
#include "record/sdk/observer.h"

unsigned gpurec_switches = 0;

namespace gpurec::sdk {
namespace {

constinit State* instance = nullptr;
constinit bool pool_level_asked = false;

// The session and the waiting events are the parent's.
void AfterForkInChild() {
  State& state = State::Get();
  state.in_session = false;
  state.queue_events.events.clear();
  state.memory_events.events.clear();
  state.Publish();
  state.mutex.unlock();
}

// After the recorder's, and before any of the program's.
[[gnu::constructor(102)]] void InstallState() {
  instance = new State();
  pool_level_asked = EnvironmentValue(ring::kMemoryVariable) == "pools";
  if (ProcessRecorder::Get().launched()) instance->StartNextSession();
  instance->Publish();
  pthread_atfork([] { instance->mutex.lock(); }, [] { instance->mutex.unlock(); },
                 AfterForkInChild);
}

}  // namespace

State& State::Get() noexcept { return *instance; }

void State::StartNextSession() {
  ++sessions;
  earlier_allocations = allocations;
  events = kept_events = 0;
  queue_events.dropped = 0;
  memory_events.dropped = 0;
}

void State::Publish() {
  const bool recording = in_session || ProcessRecorder::Get().launched() || observer::IsPresent();
  const bool pool_level = recording && (pool_level_asked || (in_session && session_pool_level));
  __atomic_store_n(&gpurec_switches,
                   (recording ? GPUREC_SWITCH_RECORDING : 0) |
                       (pool_level ? GPUREC_SWITCH_POOL_LEVEL : 0) | observer::Switches(),
                   __ATOMIC_RELAXED);
  for (auto& [key, pool] : pools) {
    if (!(pool.level == GPUREC_LEVEL_POOL ? pool_level : recording)) pool.live = {};
  }
}

}  // namespace gpurec::sdk

using namespace gpurec::sdk;

uint64_t gpurec_session_id() {
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  return state.in_session || ProcessRecorder::Get().launched() ? state.sessions : 0;
}
