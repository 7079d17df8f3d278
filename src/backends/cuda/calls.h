#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "backends/cuda/api_table.h"
#include "backends/cuda/cupti_library.h"
#include "backends/cuda/devices.h"
#include "backends/cuda/ledger.h"
#include "recorder/name_cache.h"
#include "recorder/per_thread.h"

namespace gpurec::cuda {

// Records driver calls as they are made, from CUPTI's callbacks.
// Ownership: borrows all its arguments, and must never be destroyed.
// Threads: those of the program. A kernel launch takes no lock and makes no call into CUDA once its
// thread has seen its name and stream.
class Calls {
 public:
  Calls(const Cupti& cupti, const Driver& driver, recorder::Recorder& recorder, Devices& devices,
        Ledger& ledger);

  // Asks for the callbacks that OnCallback needs. Throws Error.
  void Enable(CUpti_SubscriberHandle subscriber) const;

  // May throw std::bad_alloc.
  void OnCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

 private:
  struct Api {
    const ApiEntry* entry = nullptr;
    std::atomic<event::NameId> name{};
  };

  struct Place {
    CUcontext context = nullptr;
    CUstream handle = nullptr;
    uint32_t epoch = 0;
    event::DeviceId device{};
    event::StreamId stream{};
  };

  struct ThreadState {
    bool captured = false;  // The call under way has added a node to a graph.
    std::array<Place, 64> places;
    recorder::NameCache names;
  };

  // What the start of a call leaves for its end.
  enum class Begun : uint8_t { kNothing, kCall, kLaunch, kDroppedLaunch };

  Begun Enter(Api& api, const CUpti_CallbackData& data);
  Begun EnterLaunch(const ApiEntry& entry, const CUpti_CallbackData& data,
                    const Arguments& arguments, event::Launch launch);
  void Exit(const ApiEntry& entry, const CUpti_CallbackData& data, Begun begun);
  void WatchGraph(const ApiEntry& entry, const Arguments& arguments);
  std::optional<uint32_t> OpsOf(const ApiEntry& entry, const Arguments& arguments);
  const Place& Locate(ThreadState& thread, const ApiEntry& entry, CUcontext context,
                      CUstream handle);

  const Cupti& cupti_;
  const Driver& driver_;
  recorder::Recorder& recorder_;
  Devices& devices_;
  Ledger& ledger_;
  recorder::PerThread<ThreadState> threads_;
  std::atomic<uint32_t> epoch_ = 1;  // Advances when a handle may come to mean another stream.
  std::array<Api, CUPTI_DRIVER_TRACE_CBID_SIZE> apis_;
  std::mutex graphs_mutex_;
  std::unordered_map<CUgraphExec, uint32_t> graph_ops_;
};

}  // namespace gpurec::cuda
