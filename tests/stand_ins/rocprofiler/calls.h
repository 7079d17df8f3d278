#pragma once

#include "stand_ins/rocprofiler/headers.h"

// clang-format off

// The calls that pass through the stand-ins. Any other goes straight to HIP.
#define STAND_IN_HIP_CALLS(X)                                                                     \
  X(hipDeviceReset) X(hipDeviceSynchronize) X(hipEventRecord) X(hipEventSynchronize) X(hipFree)   \
  X(hipFreeAsync) X(hipGetDevice) X(hipGraphExecDestroy) X(hipGraphInstantiate) X(hipGraphLaunch) \
  X(hipHostFree) X(hipHostMalloc) X(hipLaunchHostFunc) X(hipLaunchKernel) X(hipMalloc)            \
  X(hipMallocAsync) X(hipMallocManaged) X(hipMallocPitch) X(hipMemPoolTrimTo) X(hipMemcpy)        \
  X(hipMemcpyAsync) X(hipMemcpyDtoH) X(hipMemcpy_spt) X(hipMemset) X(hipMemsetAsync)              \
  X(hipMemsetD32) X(hipModuleGetFunction) X(hipModuleLaunchKernel) X(hipModuleLoad)               \
  X(hipModuleUnload) X(hipSetDevice) X(hipStreamAddCallback) X(hipStreamBeginCapture)             \
  X(hipStreamCreateWithFlags) X(hipStreamDestroy) X(hipStreamEndCapture) X(hipStreamSynchronize)  \
  X(hipStreamWaitEvent)

// Each with its table, which has two spellings.
#define STAND_IN_ROCTX_CALLS(X)                                                                   \
  X(Core, CORE, roctxMarkA) X(Core, CORE, roctxRangePushA) X(Core, CORE, roctxRangePop)           \
  X(Core, CORE, roctxRangeStartA) X(Core, CORE, roctxRangeStop)                                   \
  X(Control, CONTROL, roctxProfilerPause) X(Control, CONTROL, roctxProfilerResume)                \
  X(Name, NAME, roctxNameOsThread) X(Name, NAME, roctxNameHipStream)

// clang-format on
