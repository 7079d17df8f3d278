#include "record/sources/cuda/api_table.h"

#include <array>

#include "record/sources/cuda/later_calls.h"

namespace gpurec::cuda {
namespace {

template <class Parameters>
std::optional<uint64_t> BytesOf(const Parameters& p, uint64_t element_bytes) {
  if constexpr (requires { p.ByteCount; }) {
    return p.ByteCount;
  } else if constexpr (requires { p.N; }) {
    return p.N * element_bytes;
  } else if constexpr (requires { p.Width; }) {
    return p.Width * p.Height * element_bytes;
  } else if constexpr (requires { p.pCopy->Depth; }) {
    if (p.pCopy != nullptr) return p.pCopy->WidthInBytes * p.pCopy->Height * p.pCopy->Depth;
  } else if constexpr (requires { p.pCopy; }) {
    if (p.pCopy != nullptr) return p.pCopy->WidthInBytes * p.pCopy->Height;
  }
  return std::nullopt;
}

// CUPTI names its structs' members after the arguments, which the driver names consistently.
template <class Parameters>
Arguments Read(const void* parameters) {
  Arguments arguments;
  const auto& p = *static_cast<const Parameters*>(parameters);
  if constexpr (requires { p.hStream; }) arguments.stream = p.hStream;
  if constexpr (requires { p.hEvent; }) arguments.event = p.hEvent;
  if constexpr (requires { p.config; }) {
    if (p.config != nullptr) arguments.stream = p.config->hStream;
  }
  if constexpr (requires { p.us; }) {
    arguments.bytes = BytesOf(p, sizeof(p.us));
  } else if constexpr (requires { p.ui; }) {
    arguments.bytes = BytesOf(p, sizeof(p.ui));
  } else {
    arguments.bytes = BytesOf(p, 1);
  }
  if constexpr (requires { p.phGraphExec; }) {
    arguments.new_exec = p.phGraphExec;
    arguments.graph = p.hGraph;
  } else if constexpr (requires { p.hGraphExec; }) {
    arguments.exec = p.hGraphExec;
    if constexpr (requires { p.hGraph; }) arguments.graph = p.hGraph;
    if constexpr (requires { p.childGraph; }) {
      arguments.graph = p.childGraph;
      arguments.node = p.hNode;
    }
  } else if constexpr (requires { p.hGraph; }) {
    arguments.exec = p.hGraph;
  }
  return arguments;
}

Arguments ReadNothing(const void* /*parameters*/) { return {}; }

// Arguments are only ever pasted or quoted, so cuda.h cannot rename them.
#define ONE(role, call, suffix)                                                                    \
  ApiEntry {                                                                                       \
    CUPTI_DRIVER_TRACE_CBID_##call##suffix, #call, Role::role, false, &Read<call##suffix##_params> \
  }
#define UNREAD(role, call, suffix) \
  ApiEntry { CUPTI_DRIVER_TRACE_CBID_##call##suffix, #call, Role::role, false, &ReadNothing }
#define BOTH(role, call, version, per_thread)                                     \
  ApiEntry{CUPTI_DRIVER_TRACE_CBID_##call##version, #call, Role::role, false,     \
           &Read<call##version##_params>},                                        \
      ApiEntry {                                                                  \
    CUPTI_DRIVER_TRACE_CBID_##call##version##per_thread, #call, Role::role, true, \
        &Read<call##version##per_thread##_params>                                 \
  }

#define LATER(role, call, id, Parameters)                                             \
  ApiEntry{later::id, #call, Role::role, false, &Read<later::Parameters>}, ApiEntry { \
    later::id##PerThread, #call, Role::role, true, &Read<later::Parameters>           \
  }

constexpr auto kTable = std::to_array<ApiEntry>({
    BOTH(kKernel, cuLaunchKernel, , _ptsz),
    BOTH(kKernel, cuLaunchKernelEx, , _ptsz),
    BOTH(kKernel, cuLaunchCooperativeKernel, , _ptsz),
    BOTH(kGraphLaunch, cuGraphLaunch, , _ptsz),

    BOTH(kCopy, cuMemcpy, , _ptds),
    BOTH(kCopy, cuMemcpyPeer, , _ptds),
    BOTH(kCopy, cuMemcpyHtoD, _v2, _ptds),
    BOTH(kCopy, cuMemcpyDtoH, _v2, _ptds),
    BOTH(kCopy, cuMemcpyDtoD, _v2, _ptds),
    BOTH(kCopy, cuMemcpyDtoA, _v2, _ptds),
    BOTH(kCopy, cuMemcpyAtoD, _v2, _ptds),
    BOTH(kCopy, cuMemcpyHtoA, _v2, _ptds),
    BOTH(kCopy, cuMemcpyAtoH, _v2, _ptds),
    BOTH(kCopy, cuMemcpyAtoA, _v2, _ptds),
    BOTH(kCopy, cuMemcpy2D, _v2, _ptds),
    BOTH(kCopy, cuMemcpy2DUnaligned, _v2, _ptds),
    BOTH(kCopy, cuMemcpy3D, _v2, _ptds),
    BOTH(kCopy, cuMemcpy3DPeer, , _ptds),
    BOTH(kCopy, cuMemcpyAsync, , _ptsz),
    BOTH(kCopy, cuMemcpyPeerAsync, , _ptsz),
    BOTH(kCopy, cuMemcpyHtoDAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpyDtoHAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpyDtoDAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpyHtoAAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpyAtoHAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpy2DAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpy3DAsync, _v2, _ptsz),
    BOTH(kCopy, cuMemcpy3DPeerAsync, , _ptsz),
    LATER(kCopy, cuMemcpyWithAttributesAsync, kMemcpyWithAttributes, MemcpyWithAttributes),
    LATER(kCopy, cuMemcpy3DWithAttributesAsync, kMemcpy3DWithAttributes, Memcpy3DWithAttributes),
    BOTH(kCopyBatch, cuMemcpyBatchAsync, , _ptsz),
    BOTH(kCopyBatch, cuMemcpyBatchAsync, _v2, _ptsz),
    BOTH(kCopyBatch, cuMemcpy3DBatchAsync, , _ptsz),
    BOTH(kCopyBatch, cuMemcpy3DBatchAsync, _v2, _ptsz),

    BOTH(kFill, cuMemsetD8, _v2, _ptds),
    BOTH(kFill, cuMemsetD16, _v2, _ptds),
    BOTH(kFill, cuMemsetD32, _v2, _ptds),
    BOTH(kFill, cuMemsetD2D8, _v2, _ptds),
    BOTH(kFill, cuMemsetD2D16, _v2, _ptds),
    BOTH(kFill, cuMemsetD2D32, _v2, _ptds),
    BOTH(kFill, cuMemsetD8Async, , _ptsz),
    BOTH(kFill, cuMemsetD16Async, , _ptsz),
    BOTH(kFill, cuMemsetD32Async, , _ptsz),
    BOTH(kFill, cuMemsetD2D8Async, , _ptsz),
    BOTH(kFill, cuMemsetD2D16Async, , _ptsz),
    BOTH(kFill, cuMemsetD2D32Async, , _ptsz),

    BOTH(kWait, cuStreamSynchronize, , _ptsz),
    BOTH(kWait, cuStreamWaitEvent, , _ptsz),
    ONE(kWait, cuEventSynchronize, ),
    UNREAD(kWait, cuCtxSynchronize, ),
    ONE(kWait, cuCtxSynchronize, _v2),
    ONE(kWait, cuCtxWaitEvent, ),
    ONE(kWait, cuGreenCtxWaitEvent, ),
    BOTH(kRecordEvent, cuEventRecord, , _ptsz),
    BOTH(kRecordEvent, cuEventRecordWithFlags, , _ptsz),
    ONE(kRecordEvent, cuCtxRecordEvent, ),
    ONE(kRecordEvent, cuGreenCtxRecordEvent, ),

    ONE(kInstantiate, cuGraphInstantiate, ),
    ONE(kInstantiate, cuGraphInstantiate, _v2),
    ONE(kInstantiate, cuGraphInstantiateWithFlags, ),
    BOTH(kInstantiate, cuGraphInstantiateWithParams, , _ptsz),
    ONE(kToggleNode, cuGraphNodeSetEnabled, ),
    ONE(kDestroyExec, cuGraphExecDestroy, ),
    ONE(kUpdateExec, cuGraphExecUpdate, ),
    ONE(kUpdateExec, cuGraphExecUpdate, _v2),
    ONE(kUpdateChild, cuGraphExecChildGraphNodeSetParams, ),
    UNREAD(kAddNode, cuGraphAddKernelNode, ),
    UNREAD(kAddNode, cuGraphAddKernelNode, _v2),
    UNREAD(kAddNode, cuGraphAddMemcpyNode, ),
    UNREAD(kAddNode, cuGraphAddMemsetNode, ),
    UNREAD(kAddNode, cuGraphAddNode, ),
    UNREAD(kAddNode, cuGraphAddNode, _v2),
    ApiEntry{later::kGraphAddNode, "cuGraphAddNode", Role::kAddNode, false, &ReadNothing},

    UNREAD(kMemory, cuMemAlloc, _v2),
    UNREAD(kMemory, cuMemAllocPitch, _v2),
    UNREAD(kMemory, cuMemAllocManaged, ),
    UNREAD(kMemory, cuMemAllocHost, _v2),
    UNREAD(kMemory, cuMemHostAlloc, ),
    BOTH(kMemory, cuMemAllocAsync, , _ptsz),
    BOTH(kMemory, cuMemAllocFromPoolAsync, , _ptsz),
    UNREAD(kMemory, cuMemFree, _v2),
    UNREAD(kMemory, cuMemFreeHost, ),
    BOTH(kMemory, cuMemFreeAsync, , _ptsz),
    UNREAD(kMemory, cuMemPoolTrimTo, ),
    UNREAD(kMemory, cuMemPoolDestroy, ),
    UNREAD(kMemory, cuMemCreate, ),
    UNREAD(kMemory, cuMemRelease, ),
    UNREAD(kMemory, cuMemRetainAllocationHandle, ),
    UNREAD(kMemory, cuMemMap, ),
    UNREAD(kMemory, cuMemUnmap, ),

    UNREAD(kOtherBlocking, cuMemHostRegister, _v2),
    UNREAD(kOtherBlocking, cuMemHostUnregister, ),
    UNREAD(kOtherBlocking, cuMemSetAccess, ),
    UNREAD(kOtherBlocking, cuMemImportFromShareableHandle, ),
    UNREAD(kOtherBlocking, cuIpcOpenMemHandle, _v2),
    UNREAD(kOtherBlocking, cuIpcCloseMemHandle, ),
    UNREAD(kOtherBlocking, cuArrayCreate, _v2),
    UNREAD(kOtherBlocking, cuArray3DCreate, _v2),
    UNREAD(kOtherBlocking, cuArrayDestroy, ),
    UNREAD(kOtherBlocking, cuMipmappedArrayCreate, ),
    UNREAD(kOtherBlocking, cuMipmappedArrayDestroy, ),
    UNREAD(kOtherBlocking, cuDeviceGraphMemTrim, ),
    UNREAD(kOtherBlocking, cuModuleLoad, ),
    UNREAD(kOtherBlocking, cuModuleLoadData, ),
    UNREAD(kOtherBlocking, cuModuleLoadDataEx, ),
    UNREAD(kOtherBlocking, cuModuleLoadFatBinary, ),
    UNREAD(kOtherBlocking, cuModuleUnload, ),
    UNREAD(kOtherBlocking, cuLibraryLoadData, ),
    UNREAD(kOtherBlocking, cuLibraryLoadFromFile, ),
    UNREAD(kOtherBlocking, cuLibraryUnload, ),
    UNREAD(kOtherBlocking, cuFuncLoad, ),
    UNREAD(kOtherBlocking, cuLinkAddData, _v2),
    UNREAD(kOtherBlocking, cuLinkAddFile, _v2),
    UNREAD(kOtherBlocking, cuLinkComplete, ),
    UNREAD(kOtherBlocking, cuCtxCreate, _v2),
    UNREAD(kOtherBlocking, cuCtxCreate, _v3),
    UNREAD(kOtherBlocking, cuCtxCreate, _v4),
    UNREAD(kOtherBlocking, cuCtxDestroy, _v2),
    UNREAD(kOtherBlocking, cuDevicePrimaryCtxReset, _v2),
    UNREAD(kOtherBlocking, cuCtxEnablePeerAccess, ),

    UNREAD(kUseManaged, cuLibraryGetManaged, ),
    UNREAD(kUseManaged, cuMemAdvise, ),
    UNREAD(kUseManaged, cuMemAdvise, _v2),
    BOTH(kUseManaged, cuMemPrefetchAsync, , _ptsz),
    BOTH(kUseManaged, cuMemPrefetchAsync, _v2, _ptsz),
    BOTH(kUseManaged, cuMemPrefetchBatchAsync, , _ptsz),

    UNREAD(kSetLimit, cuCtxSetLimit, ),
    UNREAD(kStartProfiler, cuProfilerStart, ),
    UNREAD(kStopProfiler, cuProfilerStop, ),

    UNREAD(kIgnored, cuInit, ),
    UNREAD(kIgnored, cuDriverGetVersion, ),
    UNREAD(kIgnored, cuGetProcAddress, ),
    UNREAD(kIgnored, cuGetProcAddress, _v2),
    UNREAD(kIgnored, cuGetExportTable, ),
    UNREAD(kIgnored, cuGetErrorName, ),
    UNREAD(kIgnored, cuGetErrorString, ),
    UNREAD(kIgnored, cuDeviceGet, ),
    UNREAD(kIgnored, cuDeviceGetCount, ),
    UNREAD(kIgnored, cuDeviceGetName, ),
    UNREAD(kIgnored, cuDeviceGetUuid, _v2),
    UNREAD(kIgnored, cuDeviceTotalMem, _v2),
    UNREAD(kIgnored, cuDeviceGetAttribute, ),
    UNREAD(kIgnored, cuDevicePrimaryCtxGetState, ),
    UNREAD(kIgnored, cuCtxGetCurrent, ),
    UNREAD(kIgnored, cuCtxSetCurrent, ),
    UNREAD(kIgnored, cuCtxPushCurrent, _v2),
    UNREAD(kIgnored, cuCtxPopCurrent, _v2),
    UNREAD(kIgnored, cuCtxGetDevice, ),
    UNREAD(kIgnored, cuCtxGetDevice, _v2),
    UNREAD(kIgnored, cuKernelGetAttribute, ),
    UNREAD(kIgnored, cuThreadExchangeStreamCaptureMode, ),
});

#undef LATER
#undef BOTH
#undef UNREAD
#undef ONE

}  // namespace

std::span<const ApiEntry> ApiTable() { return kTable; }

}  // namespace gpurec::cuda
