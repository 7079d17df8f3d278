/* A gpurec_device for a HIP stream on an AMD GPU. It is compiled into your program: link HIP,
 * -lamdhip64. It needs ROCm 6 or later.
 *
 * In ROCm 6 every call to HIP overwrites the thread's last error. So ask hipGetLastError about a
 * launch before its zone ends. */
#ifndef GPUREC_HIP_H
#define GPUREC_HIP_H

#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_AMD__ /* NOLINT(bugprone-reserved-identifier): hipcc would define it. */
#endif

#include <hip/hip_runtime_api.h>
#include <string.h>
#include <sys/select.h>

#include "gpurec/adapter.h"

typedef struct gpurec_hip {
  int device;
  hipStream_t stream;
  hipStream_t idle;
} gpurec_hip;

/* The program's next hipGetLastError does not get what was ours. */
static inline gpurec_status gpurec_hip_check(hipError_t result, const char* what) {
  if (result == hipSuccess) return GPUREC_OK;
  if (hipPeekAtLastError() == result) (void)hipGetLastError();
  if (result == hipErrorNotReady) return GPUREC_NOT_READY;
  return gpurec_adapter_fail(GPUREC_ERROR_DEVICE, what, hipGetErrorName(result));
}

static inline gpurec_status gpurec_hip_status(hipError_t result) {
  return gpurec_hip_check(result, "a call to HIP failed");
}

#define GPUREC_HIP_CALL(function, ...) gpurec_hip_check(function(__VA_ARGS__), #function " failed")

/* Returns the status of a call, made on the stream's device and so that it cannot spoil a capture
 * on any thread. */
#define GPUREC_HIP_RETURN_QUIETLY(self, function, ...)                   \
  const int device = ((gpurec_hip*)(self))->device;                      \
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;               \
  int current = device;                                                  \
  gpurec_status status = GPUREC_HIP_CALL(hipGetDevice, &current);        \
  if (current != device) status = GPUREC_HIP_CALL(hipSetDevice, device); \
  if (status != GPUREC_OK) return status;                                \
  (void)hipThreadExchangeStreamCaptureMode(&mode);                       \
  status = GPUREC_HIP_CALL(function, __VA_ARGS__);                       \
  (void)hipThreadExchangeStreamCaptureMode(&mode);                       \
  if (current != device) (void)hipSetDevice(current);                    \
  return status

static inline gpurec_status gpurec_hip_create_event(void* self, void** event) {
  GPUREC_HIP_RETURN_QUIETLY(self, hipEventCreate, (hipEvent_t*)event);
}

static inline gpurec_status gpurec_hip_create_idle(gpurec_hip* self) {
  /* The highest priority has hardware queues that ordinary streams do not share. */
  GPUREC_HIP_RETURN_QUIETLY(self, hipStreamCreateWithPriority, &self->idle, hipStreamNonBlocking,
                            -100);
}

static inline gpurec_status gpurec_hip_elapsed_ns(void* self, void* from, void* to, int64_t* ns) {
  float ms = 0;
  const gpurec_status status =
      GPUREC_HIP_CALL(hipEventElapsedTime, &ms, (hipEvent_t)from, (hipEvent_t)to);
  (void)self;
  *ns = gpurec_adapter_ns(ms);
  return status;
}

/* In any mode, hipEventQuery and hipEventSynchronize spoil a capture of the stream on which the
 * event was once recorded. Asking for its time tells as much, and does not. */
static inline gpurec_status gpurec_hip_query_event(void* self, void* event) {
  int64_t ns = 0;
  return gpurec_hip_elapsed_ns(self, event, event, &ns);
}

static inline gpurec_status gpurec_hip_wait_event(void* self, void* event) {
  gpurec_status status = gpurec_hip_query_event(self, event);
  for (; status == GPUREC_NOT_READY; status = gpurec_hip_query_event(self, event)) {
    struct timeval pause = {0, 20};
    select(0, NULL, NULL, NULL, &pause);
  }
  return status;
}

static inline void gpurec_hip_destroy_event(void* self, void* event) {
  (void)self;
  (void)hipEventDestroy((hipEvent_t)event);
}

static inline gpurec_status gpurec_hip_record_event(void* self, void* event) {
  return GPUREC_HIP_CALL(hipEventRecord, (hipEvent_t)event, ((gpurec_hip*)self)->stream);
}

static inline gpurec_status gpurec_hip_record_idle(void* self, void* event) {
  return GPUREC_HIP_CALL(hipEventRecord, (hipEvent_t)event, ((gpurec_hip*)self)->idle);
}

static inline gpurec_status gpurec_hip_add_event_node(void* self, void* graph, void* const* after,
                                                      size_t after_count, void* event,
                                                      void** node) {
  (void)self;
  return GPUREC_HIP_CALL(hipGraphAddEventRecordNode, (hipGraphNode_t*)node, (hipGraph_t)graph,
                         (const hipGraphNode_t*)after, after_count, (hipEvent_t)event);
}

/* A captured hipEventRecord makes no node, so one is added, and the capture goes on from it. */
static inline gpurec_status gpurec_hip_capture_event(void* self, void* event, void** node) {
  hipStream_t stream = ((gpurec_hip*)self)->stream;
  hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
  hipGraph_t graph = NULL;
  const hipGraphNode_t* latest = NULL;
  size_t count = 0;
  gpurec_status status =
      GPUREC_HIP_CALL(hipStreamGetCaptureInfo_v2, stream, &capture, NULL, &graph, &latest, &count);
  if (status != GPUREC_OK) return status;
  if (capture != hipStreamCaptureStatusActive) return gpurec_adapter_no_capture();
  status = gpurec_hip_add_event_node(self, graph, (void* const*)latest, count, event, node);
  if (status != GPUREC_OK) return status;
  return GPUREC_HIP_CALL(hipStreamUpdateCaptureDependencies, stream, (hipGraphNode_t*)node, 1,
                         hipStreamSetCaptureDependencies);
}

static inline gpurec_status gpurec_hip_rebind_node(void* self, void* executable, void* node,
                                                   void* event) {
  (void)self;
  return GPUREC_HIP_CALL(hipGraphExecEventRecordNodeSetEvent, (hipGraphExec_t)executable,
                         (hipGraphNode_t)node, (hipEvent_t)event);
}

/* HIP's UUID is the hex digits of ROCr's, or has an X if the GPU has none. */
static inline gpurec_gpu gpurec_hip_find_gpu(void* self) {
  const int gpu = ((gpurec_hip*)self)->device;
  char name[256] = "";
  hipUUID digits = {{'X'}};
  char uuid[21] = "GPU-";
  size_t bytes = 0;
  (void)hipDeviceGetName(name, sizeof(name) - 1, gpu);
  (void)hipDeviceGetUuid(&digits, gpu);
  (void)hipDeviceTotalMem(&bytes, gpu);
  memcpy(uuid + 4, digits.bytes, sizeof(digits.bytes));
  return gpurec_adapter_gpu((uint32_t)gpu, name, uuid[4] != 'X' && uuid[4] != 0 ? uuid : NULL,
                            bytes);
}

static inline void gpurec_hip_destroy(void* self) {
  (void)hipStreamDestroy(((gpurec_hip*)self)->idle);
  free(self);
}

/* `stream` must outlive the device. On failure `*device` is one that gpurec_stream_create refuses.
 */
static inline gpurec_status gpurec_hip_device(hipStream_t stream, gpurec_device* device) {
  gpurec_hip* self = (gpurec_hip*)calloc(1, sizeof(gpurec_hip));
  gpurec_status status = GPUREC_OK;
  GPUREC_INIT(*device);
  if (self == NULL) return gpurec_adapter_no_memory();
  status = gpurec_hip_check(hipStreamGetDevice(stream, &self->device),
                            "the stream has no device; check that it was created");
  if (status == GPUREC_OK) status = gpurec_hip_create_idle(self);
  if (status != GPUREC_OK) {
    free(self);
    return status;
  }
  self->stream = stream;
  device->self = self;
  device->api = GPUREC_API_HIP;
  device->handle = stream;
  device->find_gpu = gpurec_hip_find_gpu;
  device->destroy = gpurec_hip_destroy;
  device->create_event = gpurec_hip_create_event;
  device->destroy_event = gpurec_hip_destroy_event;
  device->record_event = gpurec_hip_record_event;
  device->query_event = gpurec_hip_query_event;
  device->wait_event = gpurec_hip_wait_event;
  device->elapsed_ns = gpurec_hip_elapsed_ns;
  device->add_event_node = gpurec_hip_add_event_node;
  device->capture_event = gpurec_hip_capture_event;
  device->rebind_node = gpurec_hip_rebind_node;
  device->record_idle = gpurec_hip_record_idle;
  return GPUREC_OK;
}

#endif
