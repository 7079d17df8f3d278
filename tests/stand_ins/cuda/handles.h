#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "stand_ins/cuda/device.h"

// What the stand-in driver's handles point to.
// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUevent_st {
  uint64_t time = 0;
};
struct CUgraphNode_st {
  stand_in::Work work;
  CUevent event = nullptr;  // If set, the node records it and does no work.
  CUgraph child = nullptr;
  uint64_t id = 0;
  CUgraphNode original = nullptr;  // Of a clone.
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;  // They run in this order, as far as the edges allow.
  std::vector<std::pair<CUgraphNode, CUgraphNode>> edges;
  std::atomic<int> holders = 1;  // The program, and its executables.
  CUgraphNode latest = nullptr;
  uint32_t id = stand_in::NextGraphId();
};
struct CUgraphExec_st {
  CUgraph graph;
  unsigned long long flags;
  uint32_t id = stand_in::NextGraphId();
  std::deque<CUgraphNode_st> clones;
  std::map<CUgraphNode, CUgraph> children;  // Those that have been replaced.
};
struct CUstream_st {
  CUcontext context = nullptr;
  uint32_t number = 0;
  uint64_t free_at = 0;
  CUgraph capture = nullptr;
  std::vector<stand_in::Work> gated;  // A gate, and what has been queued behind it.
};
struct CUctx_st {};
// NOLINTEND(readability-identifier-naming)

template <class T>
CUresult Give(T* out, T value) {
  *out = value;
  return CUDA_SUCCESS;
}

namespace stand_in {

uint64_t FreeAt(CUstream stream);

CUcontext TheContext();
void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
void NotifyOfNode(CUpti_CallbackId id, CUgraphNode node, CUgraphNode original = nullptr);
CUgraphNode AddNode(CUgraph graph, const CUgraphNode_st& node);
CUresult Submit(CUstream stream, Work work);

// The work that a thread submits within its scope reaches the device at once, and so has no gaps.
struct Batch {
  Batch() { time = Now(); }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { time = 0; }

  static inline thread_local uint64_t time = 0;
};

// What the kernels that gpurec times with do. Their stores land when the work has ended.
Work KernelWork(CUfunction function, unsigned grid, unsigned block, void** arguments);
bool WaitsAtAGate(CUstream stream, const Work& work);
uint64_t LengthOf(const Work& work);
void ScheduleStores(const Work& work);
void LandStores();

void NoteCallThatCapturesForbid();
void RecordEvent(CUevent event, CUstream stream);
void TrimPools();

// Whether the device has got as far as `time`. That is how a program learns of a fault.
CUresult Query(uint64_t time);

// Runs `body` between the two callbacks of a driver call, unless a kernel has faulted. `symbol` is
// the name of the kernel that it launches, or else may be its own.
CUresult Call(CUpti_CallbackId id, const void* parameters, const char* symbol,
              const std::function<CUresult()>& body);

template <class Parameters, class Body>
CUresult Api(CUpti_CallbackId id, const Parameters& parameters, const char* symbol, Body body) {
  return Call(id, &parameters, symbol, body);
}

}  // namespace stand_in

// The first argument is the call with its version, and the second what it does.
#define TRACED(call, result, ...) \
  Api(CUPTI_DRIVER_TRACE_CBID_##call, call##_params{__VA_ARGS__}, #call, [&] { return result; })
