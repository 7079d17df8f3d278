#pragma once

#include <deque>

#include "stand_ins/cuda/device.h"

// What the stand-in driver's handles point to.
// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUevent_st {
  uint64_t time = 0;
};
struct CUgraphNode_st {
  stand_in::Work work;
  CUevent event = nullptr;  // If set, the node records it and does no work.
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;  // They run in this order.
  CUgraphNode latest = nullptr;
};
struct CUgraphExec_st {
  CUgraph graph;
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
