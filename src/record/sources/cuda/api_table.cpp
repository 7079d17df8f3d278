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
  if constexpr (
      requires { p.ByteCount; } && !requires { p.dstArray; } && !requires { p.srcArray; } &&
      !requires { p.dstContext; }) {
    const auto ends = *static_cast<const std::array<CUdeviceptr, 2>*>(parameters);
    arguments.ends = {ends[0], ends[1]};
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
  } else if constexpr (requires { arguments.exec = p.hGraph; }) {
    arguments.exec = p.hGraph;
  }
  return arguments;
}

// After one of these the context is dead, and every call on it fails in the same way.
bool IsFault(CUresult status) {
  switch (status) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE: return true;
    default: return false;
  }
}

Arguments ReadNothing(const void* /*parameters*/) { return {}; }

// Arguments are only ever pasted or quoted, so cuda.h cannot rename them.
#define ONE(role, call, suffix)                                              \
  ApiEntry{CUPTI_DRIVER_TRACE_CBID_##call##suffix, #call, Role::role, false, \
           &Read<call##suffix##_params>},
#define UNREAD(role, call, suffix) \
  ApiEntry{CUPTI_DRIVER_TRACE_CBID_##call##suffix, #call, Role::role, false, &ReadNothing},
#define BOTH(role, call, version, per_thread)                                                \
  ApiEntry{CUPTI_DRIVER_TRACE_CBID_##call##version, #call, Role::role, false,                \
           &Read<call##version##_params>},                                                   \
      ApiEntry{CUPTI_DRIVER_TRACE_CBID_##call##version##per_thread, #call, Role::role, true, \
               &Read<call##version##per_thread##_params>},
#define LATER(role, call, id, Parameters)                                  \
  ApiEntry{later::id, #call, Role::role, false, &Read<later::Parameters>}, \
      ApiEntry{later::id##PerThread, #call, Role::role, true, &Read<later::Parameters>},

// clang-format off
constexpr auto kTable = std::to_array<ApiEntry>({
#include "record/sources/cuda/api_list.inc"
    ApiEntry{later::kGraphAddNode, "cuGraphAddNode", Role::kAddNode, false, &ReadNothing},
    UNREAD(kIgnored, cuInit, )
    UNREAD(kIgnored, cuDriverGetVersion, )
    UNREAD(kIgnored, cuGetProcAddress, )
    UNREAD(kIgnored, cuGetProcAddress, _v2)
    UNREAD(kIgnored, cuGetExportTable, )
    UNREAD(kIgnored, cuGetErrorName, )
    UNREAD(kIgnored, cuGetErrorString, )
    UNREAD(kIgnored, cuDeviceGet, )
    UNREAD(kIgnored, cuDeviceGetCount, )
    UNREAD(kIgnored, cuDeviceGetName, )
    UNREAD(kIgnored, cuDeviceGetUuid, _v2)
    UNREAD(kIgnored, cuDeviceTotalMem, _v2)
    UNREAD(kIgnored, cuDeviceGetAttribute, )
    UNREAD(kIgnored, cuDevicePrimaryCtxGetState, )
    UNREAD(kIgnored, cuCtxGetCurrent, )
    UNREAD(kIgnored, cuCtxSetCurrent, )
    UNREAD(kIgnored, cuCtxPushCurrent, _v2)
    UNREAD(kIgnored, cuCtxPopCurrent, _v2)
    UNREAD(kIgnored, cuCtxGetDevice, )
    UNREAD(kIgnored, cuCtxGetDevice, _v2)
    UNREAD(kIgnored, cuKernelGetAttribute, )
    UNREAD(kIgnored, cuThreadExchangeStreamCaptureMode, )
});
// clang-format on

#undef LATER
#undef BOTH
#undef UNREAD
#undef ONE

}  // namespace

std::span<const ApiEntry> ApiTable() { return kTable; }

event::Outcome OutcomeOfError(CUresult status) {
  if (status == CUDA_ERROR_NOT_READY) return event::Outcome::kOk;  // That is a query's answer.
  return IsFault(status) ? event::Outcome::kFaulted : event::Outcome::kFailed;
}

}  // namespace gpurec::cuda
