// The part of HIP's C interface that the workloads use. conda-forge has HIP without its headers.

#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming,performance-enum-size,google-explicit-constructor)
struct dim3 {
  constexpr dim3(unsigned width = 1) : x(width) {}
  unsigned x, y = 1, z = 1;
};

using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;

enum hipError_t : int { hipSuccess = 0 };
enum hipMemcpyKind : int {
  hipMemcpyHostToDevice = 1,
  hipMemcpyDeviceToHost = 2,
  hipMemcpyDeviceToDevice = 3
};
enum hipStreamCaptureMode : int { hipStreamCaptureModeThreadLocal = 1 };
constexpr unsigned hipStreamNonBlocking = 1;
constexpr unsigned hipHostMallocDefault = 0;

extern "C" {
const char* hipGetErrorName(hipError_t status);
hipError_t hipSetDevice(int device);
hipError_t hipDeviceSynchronize();
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes, hipStream_t stream);
hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* data);
void hipRegisterTracerCallback(int (*function)(unsigned domain, unsigned operation, void* data));

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags);

hipError_t hipEventCreate(hipEvent_t* event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end);

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph);
hipError_t hipGraphInstantiate(hipGraphExec_t* runnable, hipGraph_t graph,
                               struct hipGraphNode** failed, char* log, size_t log_bytes);
hipError_t hipGraphLaunch(hipGraphExec_t runnable, hipStream_t stream);

hipError_t hipMalloc(void** address, size_t bytes);
hipError_t hipFree(void* address);
hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags);
hipError_t hipHostFree(void* address);
hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t stream);
hipError_t hipFreeAsync(void* address, hipStream_t stream);
hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream);
}
// NOLINTEND(readability-identifier-naming,performance-enum-size,google-explicit-constructor)
