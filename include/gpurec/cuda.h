/* A gpurec_device for a CUDA stream. It is compiled into your program: link the driver, -lcuda. It
 * needs CUDA 12 or later, and serves the runtime API too, whose streams and graphs are the same. */
#ifndef GPUREC_CUDA_H
#define GPUREC_CUDA_H

#include <cuda.h>

#include "gpurec/adapter.h"

typedef struct gpurec_cuda {
  CUcontext context;
  CUstream stream;
  CUstream idle;
} gpurec_cuda;

static inline gpurec_status gpurec_cuda_check(CUresult result, const char* what) {
  const char* name = NULL;
  if (result == CUDA_SUCCESS) return GPUREC_OK;
  if (result == CUDA_ERROR_NOT_READY) return GPUREC_NOT_READY;
  cuGetErrorName(result, &name);
  return gpurec_adapter_fail(GPUREC_ERROR_DEVICE, what, name);
}

static inline gpurec_status gpurec_cuda_status(CUresult result) {
  return gpurec_cuda_check(result, "a call to CUDA failed");
}

#define GPUREC_CUDA_CALL(function, ...) \
  gpurec_cuda_check(function(__VA_ARGS__), #function " failed")

/* Returns the status of a call, made in the stream's context and so that it cannot spoil a capture
 * on any thread. */
#define GPUREC_CUDA_RETURN_QUIETLY(self, function, ...)                                       \
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;                                  \
  CUcontext popped = NULL;                                                                    \
  gpurec_status status = GPUREC_CUDA_CALL(cuCtxPushCurrent, ((gpurec_cuda*)(self))->context); \
  if (status != GPUREC_OK) return status;                                                     \
  cuThreadExchangeStreamCaptureMode(&mode);                                                   \
  status = GPUREC_CUDA_CALL(function, __VA_ARGS__);                                           \
  cuThreadExchangeStreamCaptureMode(&mode);                                                   \
  cuCtxPopCurrent(&popped);                                                                   \
  return status

static inline gpurec_status gpurec_cuda_create_event(void* self, void** event) {
  GPUREC_CUDA_RETURN_QUIETLY(self, cuEventCreate, (CUevent*)event, CU_EVENT_DEFAULT);
}

static inline gpurec_status gpurec_cuda_query_event(void* self, void* event) {
  GPUREC_CUDA_RETURN_QUIETLY(self, cuEventQuery, (CUevent)event);
}

static inline gpurec_status gpurec_cuda_wait_event(void* self, void* event) {
  GPUREC_CUDA_RETURN_QUIETLY(self, cuEventSynchronize, (CUevent)event);
}

static inline gpurec_status gpurec_cuda_elapsed_ms(void* self, void* from, void* to, float* ms) {
  GPUREC_CUDA_RETURN_QUIETLY(self, cuEventElapsedTime, ms, (CUevent)from, (CUevent)to);
}

static inline gpurec_status gpurec_cuda_elapsed_ns(void* self, void* from, void* to, int64_t* ns) {
  float ms = 0;
  const gpurec_status status = gpurec_cuda_elapsed_ms(self, from, to, &ms);
  *ns = gpurec_adapter_ns(ms);
  return status;
}

static inline gpurec_status gpurec_cuda_create_idle(gpurec_cuda* self) {
  /* The highest priority has hardware queues that ordinary streams do not share. */
  GPUREC_CUDA_RETURN_QUIETLY(self, cuStreamCreateWithPriority, &self->idle, CU_STREAM_NON_BLOCKING,
                             -100);
}

static inline void gpurec_cuda_destroy_event(void* self, void* event) {
  (void)self;
  cuEventDestroy((CUevent)event);
}

static inline gpurec_status gpurec_cuda_record_event(void* self, void* event) {
  return GPUREC_CUDA_CALL(cuEventRecord, (CUevent)event, ((gpurec_cuda*)self)->stream);
}

static inline gpurec_status gpurec_cuda_record_idle(void* self, void* event) {
  return GPUREC_CUDA_CALL(cuEventRecord, (CUevent)event, ((gpurec_cuda*)self)->idle);
}

static inline gpurec_status gpurec_cuda_add_event_node(void* self, void* graph, void* const* after,
                                                       size_t after_count, void* event,
                                                       void** node) {
  (void)self;
  return GPUREC_CUDA_CALL(cuGraphAddEventRecordNode, (CUgraphNode*)node, (CUgraph)graph,
                          (const CUgraphNode*)after, after_count, (CUevent)event);
}

/* The node that was just captured is the one that the next would depend on. */
static inline gpurec_status gpurec_cuda_capture_event(void* self, void* event, void** node) {
  CUstream stream = ((gpurec_cuda*)self)->stream;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* latest = NULL;
  size_t count = 0;
  gpurec_status status = gpurec_cuda_check(
      cuEventRecordWithFlags((CUevent)event, stream, CU_EVENT_RECORD_EXTERNAL),
      "cuEventRecordWithFlags failed, as it does if the stream is not being captured");
  if (status != GPUREC_OK) return status;
#if CUDA_VERSION >= 13000
  status =
      GPUREC_CUDA_CALL(cuStreamGetCaptureInfo, stream, &capture, NULL, NULL, &latest, NULL, &count);
#else
  status = GPUREC_CUDA_CALL(cuStreamGetCaptureInfo, stream, &capture, NULL, NULL, &latest, &count);
#endif
  if (status != GPUREC_OK) return status;
  if (count != 1) return gpurec_adapter_no_capture();
  *node = latest[0];
  return GPUREC_OK;
}

static inline gpurec_status gpurec_cuda_rebind_node(void* self, void* executable, void* node,
                                                    void* event) {
  (void)self;
  return GPUREC_CUDA_CALL(cuGraphExecEventRecordNodeSetEvent, (CUgraphExec)executable,
                          (CUgraphNode)node, (CUevent)event);
}

static inline gpurec_status gpurec_cuda_ordinal(void* self, CUdevice* gpu) {
  GPUREC_CUDA_RETURN_QUIETLY(self, cuCtxGetDevice, gpu);
}

static inline gpurec_gpu gpurec_cuda_find_gpu(void* self) {
  CUdevice gpu = 0;
  char name[256] = "";
  CUuuid uuid = {{0}};
  char text[37];
  size_t bytes = 0;
  if (gpurec_cuda_ordinal(self, &gpu) != GPUREC_OK) return 0;
  cuDeviceGetName(name, sizeof(name) - 1, gpu);
  cuDeviceGetUuid(&uuid, gpu);
  cuDeviceTotalMem(&bytes, gpu);
  return gpurec_adapter_gpu((uint32_t)gpu, name, gpurec_adapter_uuid(&uuid, text), bytes);
}

static inline void gpurec_cuda_destroy(void* self) {
  cuStreamDestroy(((gpurec_cuda*)self)->idle);
  free(self);
}

/* `stream` must outlive the device. On failure `*device` is one that gpurec_stream_create refuses.
 */
static inline gpurec_status gpurec_cuda_device(CUstream stream, gpurec_device* device) {
  gpurec_cuda* self = (gpurec_cuda*)calloc(1, sizeof(gpurec_cuda));
  unsigned long long id = 0;
  gpurec_status status = GPUREC_OK;
  GPUREC_INIT(*device);
  if (self == NULL) return gpurec_adapter_no_memory();
  status = gpurec_cuda_check(cuStreamGetCtx(stream, &self->context),
                             "the stream has no context; create it, or make one current, first");
  if (status == GPUREC_OK) {
    status = gpurec_cuda_check(cuStreamGetId(stream, &id),
                               "the stream has no id; make its device before a capture begins");
  }
  if (status == GPUREC_OK) status = gpurec_cuda_create_idle(self);
  if (status != GPUREC_OK) {
    free(self);
    return status;
  }
  self->stream = stream;
  device->self = self;
  device->stream_id = (uint32_t)id;
  device->api = GPUREC_API_CUDA;
  device->handle = stream;
  device->find_gpu = gpurec_cuda_find_gpu;
  device->destroy = gpurec_cuda_destroy;
  device->create_event = gpurec_cuda_create_event;
  device->destroy_event = gpurec_cuda_destroy_event;
  device->record_event = gpurec_cuda_record_event;
  device->query_event = gpurec_cuda_query_event;
  device->wait_event = gpurec_cuda_wait_event;
  device->elapsed_ns = gpurec_cuda_elapsed_ns;
  device->add_event_node = gpurec_cuda_add_event_node;
  device->capture_event = gpurec_cuda_capture_event;
  device->rebind_node = gpurec_cuda_rebind_node;
  device->record_idle = gpurec_cuda_record_idle;
  return GPUREC_OK;
}

#endif
