#pragma once

#include <array>
#include <atomic>
#include <functional>

#include "record/sources/common/name_cache.h"
#include "record/sources/common/per_thread.h"
#include "record/sources/common/sampler.h"
#include "record/sources/cuda/api_table.h"
#include "record/sources/cuda/cupti/timing.h"
#include "record/sources/cuda/graphs.h"
#include "record/sources/cuda/launch_status.h"
#include "record/sources/cuda/memory.h"
#include "record/sources/cuda/places.h"
#include "record/sources/cuda/scratch.h"

namespace gpurec::cuda {

// Records driver calls as they are made, from CUPTI's callbacks.
// Ownership: borrows all in `parts`, and must never be destroyed.
// Threads: those of the program. A kernel launch takes no lock and makes no call into CUDA once its
// thread has seen its name, stream and stack.
class Calls {
 public:
  struct Parts {
    const Cupti& cupti;
    const Driver& driver;
    recorder::Recorder& recorder;
    Devices& devices;
    Graphs& graphs;
    Timing& timing;
    LaunchStatus& launches;
    std::function<void()> harvest_now;
  };

  explicit Calls(Parts parts);

  // Asks for the callbacks that OnCallback needs. Throws Error.
  void Enable(CUpti_SubscriberHandle subscriber);

  // May throw std::bad_alloc.
  void OnCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

  MemoryCalls& memory() { return memory_; }
  Places& places() { return places_; }

 private:
  struct Api {
    const ApiEntry* entry = nullptr;  // Null if it is not listed.
    std::atomic<event::NameId> name{};

    Role role() const { return entry != nullptr ? entry->role : Role::kUnlisted; }
  };

  // How the start of a call was recorded.
  enum class Begun : uint8_t { kNothing, kCall, kLaunch, kUnrecordedLaunch };

  // What the start of a call leaves for its end.
  struct OpenCall {
    uint32_t subscription = 0;  // A call whose end came after we had left is of an earlier one.
    uint32_t correlation = 0;
    CUpti_CallbackId id = 0;
    Role role = Role::kIgnored;
    Begun begun = Begun::kNothing;
    bool captured = false;   // It has added a node to a graph.
    bool launching = false;  // Timing has counted it.
    bool kept = false;       // The trace wants its times.
    Timing::State timing{};
    uint32_t ops = 0;
    Time began;
    Place* place = nullptr;
    CUgraphExec exec = nullptr;
    std::optional<uint32_t> exposed;  // As in Graphs::Replay.
  };

  struct ThreadState : OpenCall {
    Graphs::Clones clones;
    Places::Cache places;
    sources::NameCache names;
  };

  void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  event::NameId NameOf(Api& api, const CUpti_CallbackData& data);
  Begun Enter(ThreadState& thread, Api& api, const CUpti_CallbackData& data);
  std::optional<uint32_t> CountOps(ThreadState& thread, const Arguments& arguments);
  Begun EnterLaunch(ThreadState& thread, const CUpti_CallbackData& data, event::Launch launch);
  void WantTiming(ThreadState& thread, bool kept);
  void Exit(ThreadState& thread, Api& api, const CUpti_CallbackData& data);
  event::Outcome ExitLaunch(ThreadState& thread, const CUpti_CallbackData& data, bool steady,
                            Time now);
  void ExitOther(ThreadState& thread, const ApiEntry& entry, const CUpti_CallbackData& data);
  void FollowMigrations();

  Parts parts_;
  recorder::Recorder& recorder_ = parts_.recorder;
  Places places_{parts_.cupti, parts_.driver, recorder_, parts_.devices};
  MemoryCalls memory_{parts_.driver, recorder_, parts_.devices,
                      [this](CUcontext context) { return places_.DeviceOf(context); }};
  Scratch scratch_{parts_.driver, recorder_};
  sources::Sampler sampler_{&recorder_.settings().budget_ppm, Clock::ReadTicks()};
  std::atomic<uint32_t> subscription_ = 0;
  sources::PerThread<ThreadState> threads_;
  std::array<Api, kCallIdLimit> apis_;
};

}  // namespace gpurec::cuda
