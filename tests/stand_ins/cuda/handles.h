#pragma once

#include <deque>
#include <functional>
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
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;  // They run in this order.
  CUgraphNode latest = nullptr;
  uint32_t id = stand_in::NextGraphId();
};
struct CUgraphExec_st {
  CUgraph graph;
  uint32_t id = stand_in::NextGraphId();
};
struct CUstream_st {
  uint32_t number = 0;
  uint64_t free_at = 0;
  CUgraph capture = nullptr;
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
void NoteCallThatCapturesForbid();

// Runs `body` between the two callbacks of a driver call, unless a kernel has faulted.
CUresult Call(CUpti_CallbackId id, const void* parameters, const char* symbol,
              const std::function<CUresult()>& body);

template <class Parameters, class Body>
CUresult Api(CUpti_CallbackId id, const Parameters& parameters, const char* symbol, Body body) {
  return Call(id, &parameters, symbol, body);
}

}  // namespace stand_in
