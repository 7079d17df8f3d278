/* A gpurec_device for an OpenCL 1.2 queue that is in order and has profiling on. It is compiled
 * into your program. OpenCL has no graphs, so neither has this. */
#ifndef GPUREC_OPENCL_H
#define GPUREC_OPENCL_H

#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif

#include <CL/cl.h>
#include <stdio.h>

#include "gpurec/adapter.h"

typedef struct gpurec_opencl {
  cl_command_queue queue;
  cl_command_queue idle;
} gpurec_opencl;

static inline gpurec_status gpurec_opencl_check(cl_int status, const char* what) {
  char why[32];
  if (status == CL_SUCCESS) return GPUREC_OK;
  (void)snprintf(why, sizeof(why), "OpenCL error %d", status);
  return gpurec_adapter_fail(GPUREC_ERROR_DEVICE, what, why);
}

static inline gpurec_status gpurec_opencl_status(cl_int status) {
  return gpurec_opencl_check(status, "a call to OpenCL failed");
}

#define GPUREC_OPENCL_CALL(function, ...) \
  gpurec_opencl_check(function(__VA_ARGS__), #function " failed")

/* A cl_event cannot be recorded twice, so our event is a place that holds the latest. */
static inline gpurec_status gpurec_opencl_create_event(void* self, void** event) {
  (void)self;
  *event = calloc(1, sizeof(cl_event));
  return *event != NULL ? GPUREC_OK : gpurec_adapter_no_memory();
}

static inline void gpurec_opencl_forget(cl_event* event) {
  if (*event != NULL) clReleaseEvent(*event);
  *event = NULL;
}

static inline void gpurec_opencl_destroy_event(void* self, void* event) {
  (void)self;
  gpurec_opencl_forget((cl_event*)event);
  free(event);
}

static inline gpurec_status gpurec_opencl_mark(cl_command_queue queue, void* event) {
  gpurec_opencl_forget((cl_event*)event);
  return GPUREC_OPENCL_CALL(clEnqueueMarkerWithWaitList, queue, 0, NULL, (cl_event*)event);
}

static inline gpurec_status gpurec_opencl_record_event(void* self, void* event) {
  return gpurec_opencl_mark(((gpurec_opencl*)self)->queue, event);
}

static inline gpurec_status gpurec_opencl_record_idle(void* self, void* event) {
  cl_command_queue idle = ((gpurec_opencl*)self)->idle;
  const gpurec_status status = gpurec_opencl_mark(idle, event);
  return status == GPUREC_OK ? GPUREC_OPENCL_CALL(clFlush, idle) : status;
}

static inline gpurec_status gpurec_opencl_query_event(void* self, void* event) {
  cl_int state = -1;
  const gpurec_status status =
      GPUREC_OPENCL_CALL(clGetEventInfo, *(cl_event*)event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof(state), &state, NULL);
  if (status != GPUREC_OK) return status;
  if (state == CL_QUEUED) clFlush(((gpurec_opencl*)self)->queue);
  return state > CL_COMPLETE ? GPUREC_NOT_READY
                             : gpurec_opencl_check(state, "a command on the queue failed");
}

static inline gpurec_status gpurec_opencl_wait_event(void* self, void* event) {
  (void)self;
  return GPUREC_OPENCL_CALL(clWaitForEvents, 1, (cl_event*)event);
}

static inline cl_ulong gpurec_opencl_time(void* event) {
  cl_ulong ns = 0;
  clGetEventProfilingInfo(*(cl_event*)event, CL_PROFILING_COMMAND_END, sizeof(ns), &ns, NULL);
  return ns;
}

static inline gpurec_status gpurec_opencl_elapsed_ns(void* self, void* from, void* to,
                                                     int64_t* ns) {
  const cl_ulong start = gpurec_opencl_time(from);
  const cl_ulong end = gpurec_opencl_time(to);
  (void)self;
  *ns = (int64_t)(end - start);
  if (start != 0 && end != 0) return GPUREC_OK;
  return gpurec_adapter_fail(GPUREC_ERROR_DEVICE, "the driver has no time for a marker", NULL);
}

static inline gpurec_gpu gpurec_opencl_find_gpu(void* self) {
  const cl_device_info uuid_khr = 0x106A;
  cl_device_id gpu = NULL;
  cl_platform_id platform = NULL;
  cl_device_id all[64];
  cl_uint count = 0;
  cl_uint ordinal = 0;
  char name[256] = "";
  unsigned char uuid[16] = {0};
  char text[37];
  cl_ulong bytes = 0;
  clGetCommandQueueInfo(((gpurec_opencl*)self)->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id),
                        (void*)&gpu, NULL);
  clGetDeviceInfo(gpu, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void*)&platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 64, all, &count);
  while (ordinal < count && ordinal < 64 && all[ordinal] != gpu) ++ordinal;
  clGetDeviceInfo(gpu, CL_DEVICE_NAME, sizeof(name) - 1, name, NULL);
  clGetDeviceInfo(gpu, uuid_khr, sizeof(uuid), uuid, NULL);
  clGetDeviceInfo(gpu, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(bytes), &bytes, NULL);
  return gpurec_adapter_gpu(ordinal, name, gpurec_adapter_uuid(uuid, text), bytes);
}

static inline void gpurec_opencl_destroy(void* self) {
  clReleaseCommandQueue(((gpurec_opencl*)self)->idle);
  free(self);
}

/* Why the queue can have no zones, or null. */
static inline const char* gpurec_opencl_fault(cl_command_queue queue) {
  cl_command_queue_properties properties = 0;
  if (clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof(properties), &properties, NULL) !=
      CL_SUCCESS) {
    return "that is not a command queue; check that it was created";
  }
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    return "the queue is out of order; create it with CL_QUEUE_PROFILING_ENABLE and without "
           "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE";
  }
  if ((properties & CL_QUEUE_PROFILING_ENABLE) != 0) return NULL;
  return "the queue has no profiling; create it with CL_QUEUE_PROFILING_ENABLE";
}

/* `queue` must outlive the device. On failure `*device` is one that gpurec_stream_create refuses.
 */
static inline gpurec_status gpurec_opencl_device(cl_command_queue queue, gpurec_device* device) {
  cl_context context = NULL;
  cl_device_id gpu = NULL;
  cl_int error = CL_SUCCESS;
  gpurec_opencl* self = NULL;
  const char* fault = gpurec_opencl_fault(queue);
  GPUREC_INIT(*device);
  if (fault != NULL) return gpurec_adapter_fail(GPUREC_ERROR_UNSUPPORTED, fault, NULL);

  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void*)&context, NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void*)&gpu, NULL);
  self = (gpurec_opencl*)calloc(1, sizeof(gpurec_opencl));
  if (self == NULL) return gpurec_adapter_no_memory();
  self->idle = clCreateCommandQueue(context, gpu, CL_QUEUE_PROFILING_ENABLE, &error);
  if (error != CL_SUCCESS) {
    free(self);
    return gpurec_opencl_check(error, "a second queue, for the clock, could not be created");
  }
  self->queue = queue;
  device->self = self;
  device->api = GPUREC_API_OPENCL;
  device->handle = queue;
  device->find_gpu = gpurec_opencl_find_gpu;
  device->destroy = gpurec_opencl_destroy;
  device->create_event = gpurec_opencl_create_event;
  device->destroy_event = gpurec_opencl_destroy_event;
  device->record_event = gpurec_opencl_record_event;
  device->query_event = gpurec_opencl_query_event;
  device->wait_event = gpurec_opencl_wait_event;
  device->elapsed_ns = gpurec_opencl_elapsed_ns;
  device->record_idle = gpurec_opencl_record_idle;
  return GPUREC_OK;
}

#endif
