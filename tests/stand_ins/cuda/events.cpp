// The part of the stand-in for libcuda.so.1 that the SDK's adapter uses.

#include <algorithm>
#include <span>
#include <thread>

#include "stand_ins/cuda/handles.h"

using namespace stand_in;

void stand_in::RecordEvent(CUevent event, CUstream stream) {
  event->time = stream->free_at = std::max(Now() + 2000, stream->free_at);
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  const bool known = result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return Give(name, known ? +"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED" : +"CUDA_ERROR_UNKNOWN");
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return TRACED(cuStreamGetCtx, Give(context, stream->context), stream, context);
}
CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  if (stream->capture != nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return Give<unsigned long long>(id, stream->number + 100);  // CUPTI's numbers are not these.
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) { return Give(event, new CUevent_st()); }

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (stream->capture != nullptr) return CUDA_ERROR_CAPTURED_EVENT;
  return TRACED(cuEventRecord, (RecordEvent(event, stream), CUDA_SUCCESS), event, stream);
}

CUresult cuEventQuery(CUevent event) { return TRACED(cuEventQuery, Query(event->time), event); }

CUresult cuEventSynchronize(CUevent event) {
  const auto wait = [&] {
    while (Query(event->time) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
    return Query(event->time);
  };
  return TRACED(cuEventSynchronize, wait(), event);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return TRACED(cuStreamWaitEvent, Give(&stream->free_at, std::max(stream->free_at, event->time)),
                stream, event, flags);
}

CUresult cuEventElapsedTime(float* ms, CUevent from, CUevent to) {
  if (from->time == 0 || to->time == 0) return CUDA_ERROR_INVALID_HANDLE;
  if (std::max(from->time, to->time) > Now()) return CUDA_ERROR_NOT_READY;
  return Give(ms, static_cast<float>(
                      static_cast<double>(static_cast<int64_t>(to->time - from->time)) / 1e6));
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) { return Give(graph, new CUgraph_st()); }

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *node = graph->latest = &graph->nodes.emplace_back(CUgraphNode_st{
      KernelWork(kernel->func, kernel->gridDimX, kernel->blockDimX, kernel->kernelParams)});
  for (CUgraphNode before : std::span(after, count)) graph->edges.emplace_back(before, *node);
  return CUDA_SUCCESS;
}

// Only at the end of a chain.
CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                   size_t count, CUevent event) {
  if ((count > 0 ? after[0] : nullptr) != graph->latest) return CUDA_ERROR_INVALID_VALUE;
  CUgraphNode added = &graph->nodes.emplace_back(CUgraphNode_st{.event = event});
  if (graph->latest != nullptr) graph->edges.emplace_back(graph->latest, added);
  return Give(node, graph->latest = added);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  CUgraph graph = stream->capture;
  if (graph == nullptr || flags != CU_EVENT_RECORD_EXTERNAL) return CUDA_ERROR_ILLEGAL_STATE;
  return cuGraphAddEventRecordNode(&graph->latest, graph, &graph->latest, 1, event);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* /*status*/,
                                cuuint64_t* /*id*/, CUgraph* graph, const CUgraphNode** latest,
                                const CUgraphEdgeData** /*edges*/, size_t* count) {
  if (graph != nullptr) *graph = stream->capture;
  *latest = &stream->capture->latest;
  return Give<size_t>(count, 1);
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec /*exec*/, CUgraphNode node, CUevent event) {
  return Give(&node->event, event);
}
