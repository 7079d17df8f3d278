#pragma once

#include <atomic>
#include <deque>
#include <unordered_map>

#include "record/sources/common/per_thread.h"
#include "record/sources/common/sampler.h"
#include "record/sources/rocprofiler/memory.h"
#include "record/sources/rocprofiler/timing.h"
#include "record/sources/rocprofiler/work.h"

namespace gpurec::rocprofiler {

// Records HIP's calls as they are made, and tags the work that they give the GPU. HIP hands that to
// ROCr on the calling thread, before the call returns.
// Ownership: borrows all in `parts`, and must never be destroyed.
// Threads: any. May throw std::bad_alloc.
class Calls {
 public:
  struct Parts {
    recorder::Recorder& recorder;
    Places& places;
    Kernels& kernels;
    Work& work;
    Timing& timing;
    const std::atomic<bool>& has_rocr;  // Whether rocprofiler-sdk sees the work.
  };

  Calls(const Sdk& sdk, Parts parts);

  // Those that OnCallback needs, by the numbers that this release has for them.
  std::vector<rocprofiler_tracing_operation_t> Operations() const;

  // `ours` is kept from the start of a call to its end.
  void OnCallback(const rocprofiler_callback_tracing_record_t& record, uint64_t& ours);

  // For a dispatch or a transfer that this thread is handing to ROCr. 0 if it is not wanted.
  uint64_t Tag(bool is_kernel);

  // Blank if there is no such stream.
  Place Locate(hipStream_t stream);

 private:
  struct Api {
    ApiEntry entry;
    bool per_thread_stream = false;  // The null stream is this thread's own.
    std::atomic<event::NameId> name{};
  };

  // What there is only once the program has called HIP.
  struct Runtime {
    Runtime(recorder::Recorder& recorder, Places& places) : memory(hip, recorder, places) {}

    Hip hip;
    Memory memory;
  };

  // What the start of a call leaves for its end.
  struct OpenCall {
    Api* api = nullptr;
    Arguments given;
    Place place;
    Time began;
    Order order;
    bool launching = false;
    bool recorded = false;
    bool kept = true;  // The trace wants its work.
    sources::Sampler::Choice choice;
    Timing::State timing{};
  };

  struct ThreadState : OpenCall {
    Places::Cache places;
    uint64_t generation = 0;  // Of `names`.
    std::unordered_map<const void*, event::NameId> names;
  };

  Runtime* StartRuntime();
  event::NameId NameOf(Api& api);
  void Enter(ThreadState& thread, Runtime& runtime, const rocprofiler_hip_api_args_t& arguments);
  void BeforeHostFunction();
  void Describe(ThreadState& thread, const Hip& hip);
  event::NameId NameOfKernel(ThreadState& thread, const Hip& hip);
  uint32_t NumberOfGraph(hipGraphExec_t exec);
  void Choose(OpenCall& call);
  void BeginLaunch(OpenCall& call, event::NameId name, uint32_t ops);
  void Exit(ThreadState& thread, Runtime& runtime, hipError_t status);
  event::Outcome EndLaunch(OpenCall& call);
  void FollowState(ThreadState& thread, hipError_t status);
  uint64_t TagForeign(bool is_kernel);

  Parts parts_;
  recorder::Recorder& recorder_ = parts_.recorder;
  std::deque<Api> apis_;
  std::once_flag runtime_once_;
  std::once_flag host_function_once_;
  std::atomic<bool> told_of_copies_ = false;
  std::atomic<Runtime*> runtime_ = nullptr;
  sources::Sampler sampler_{&recorder_.settings().budget_ppm, Clock::ReadTicks()};
  sources::PerThread<ThreadState> threads_;
  std::atomic<uint64_t> orders_ = 0;
  std::atomic<int> captures_ = 0;  // No fewer than are under way.
  std::atomic<bool> faulted_ = false;
  std::mutex graphs_mutex_;
  std::unordered_map<hipGraphExec_t, uint32_t> graphs_;
  uint32_t last_graph_ = 0;
};

}  // namespace gpurec::rocprofiler
