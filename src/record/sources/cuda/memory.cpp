#include "record/sources/cuda/memory.h"

#include <cstring>
#include <utility>

namespace gpurec::cuda {
namespace {

constexpr const char* kDevicePool = "CUDA device";

template <class Parameters>
const Parameters& As(const CUpti_CallbackData& call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

CUresult StatusOf(const CUpti_CallbackData& call) {
  return *static_cast<const CUresult*>(call.functionReturnValue);
}

}  // namespace

void MemoryCalls::OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2: Free(As<cuMemFree_v2_params>(call).dptr); break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz:
      Free(As<cuMemFreeAsync_params>(call).dptr);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeHost:
      Free(reinterpret_cast<uintptr_t>(As<cuMemFreeHost_params>(call).p));
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemRelease:
      virtual_.handles().ReleaseIfKnown(As<cuMemRelease_params>(call).handle);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemUnmap:
      virtual_.Unmap(As<cuMemUnmap_params>(call).ptr, As<cuMemUnmap_params>(call).size);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemPoolDestroy:
      stream_pools_.Forget(As<cuMemPoolDestroy_params>(call).pool);
      break;
    default: recorder_.PollSources(); break;  // Before its allocator gets its first memory.
  }
}

void MemoryCalls::OnExit(CUpti_CallbackId id, const CUpti_CallbackData& call, bool captured,
                         event::DeviceId of_stream) {
  const bool ok = StatusOf(call) == CUDA_SUCCESS;
  if (!ok && StatusOf(call) != CUDA_ERROR_OUT_OF_MEMORY) return;
  // Each of these structs starts with where the address goes, and then the size.
  const auto& plain = As<cuMemAlloc_v2_params>(call);
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
      Allocate(call, Kind::kDevice, plain.dptr, plain.bytesize);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
      Allocate(call, Kind::kManaged, plain.dptr, plain.bytesize);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc:
      Allocate(call, Kind::kPinned, plain.dptr, plain.bytesize);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
      if (ok && captured) {
        const std::scoped_lock lock(mutex_);
        of_graphs_.insert(*plain.dptr);
      } else {
        Allocate(call, Kind::kAsync, plain.dptr, plain.bytesize, of_stream);
      }
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2: {
      const auto& rows = As<cuMemAllocPitch_v2_params>(call);
      Allocate(call, Kind::kDevice, rows.dptr,
               (ok ? *rows.pPitch : rows.WidthInBytes) * rows.Height);
      break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemPoolTrimTo: stream_pools_.Settle(); break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemCreate: Create(call); break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemMap:
      if (ok) virtual_.Map(As<cuMemMap_params>(call).ptr, As<cuMemMap_params>(call).handle);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle:
      if (ok) virtual_.handles().Retain(*As<cuMemRetainAllocationHandle_params>(call).handle);
      break;
    default: break;
  }
}

void MemoryCalls::Forget() {
  addresses_.Forget();
  virtual_.handles().Forget();
}

void MemoryCalls::Inherit(const sources::Holding& holding) {
  const event::DeviceId device = devices_.Find(holding.gpu);
  addresses_.Add(pools_.Find(kDevicePool, device, event::Memory::kDevice), holding.address,
                 holding.bytes);
}

void MemoryCalls::Allocate(const CUpti_CallbackData& call, Kind kind, const void* result,
                           uint64_t bytes, event::DeviceId of_stream) {
  using Is = event::Memory;
  static constexpr auto kPools =
      std::to_array<std::pair<const char*, Is>>({{kDevicePool, Is::kDevice},
                                                 {"CUDA async reserve", Is::kDevice},
                                                 {"CUDA managed", Is::kManaged},
                                                 {"CUDA pinned", Is::kPinned}});
  const auto plain_pool = [&] {
    const auto [name, memory] = kPools[static_cast<size_t>(kind)];
    if (kind == Kind::kPinned) return pools_.Find(name, event::DeviceId::kNone, memory);
    return pools_.Find(
        name, of_stream != event::DeviceId::kNone ? of_stream : device_of_(call.context), memory);
  };
  FreeWhatEndedContextsHeld();
  if (StatusOf(call) != CUDA_SUCCESS) {
    recorder_.FailToAllocate(plain_pool(), bytes);
    return;
  }
  uint64_t address = 0;
  std::memcpy(&address, result, sizeof(address));
  if (address == 0) return;
  if (kind != Kind::kAsync) {
    addresses_.Add(plain_pool(), address, bytes, call.context);
  } else if (const std::optional<PoolMemory> found = driver_.PoolAt(address)) {
    const event::DeviceId device =
        found->memory == Is::kPinned ? event::DeviceId::kNone : devices_.Find(found->ordinal);
    addresses_.Add(stream_pools_.Take(found->pool, found->memory, device), address, bytes);
  } else {
    addresses_.Add(plain_pool(), address, bytes);
  }
}

void MemoryCalls::Create(const CUpti_CallbackData& call) {
  const auto& create = As<cuMemCreate_params>(call);
  const CUmemLocation& location = create.prop->location;
  const event::PoolId pool =
      location.type == CU_MEM_LOCATION_TYPE_DEVICE
          ? pools_.Find("CUDA virtual", devices_.Find(static_cast<uint32_t>(location.id)),
                        event::Memory::kDevice)
          : pools_.Find("CUDA virtual", event::DeviceId::kNone, event::Memory::kPinned);
  if (StatusOf(call) == CUDA_SUCCESS) {
    virtual_.handles().Add(pool, *create.handle, create.size);
  } else {
    recorder_.FailToAllocate(pool, create.size);
  }
}

void MemoryCalls::Free(uint64_t address) {
  if (address == 0 || addresses_.ReleaseIfKnown(address)) return;
  const std::scoped_lock lock(mutex_);
  if (!of_graphs_.contains(address)) recorder_.LoseUnpaired(event::LossKind::kUnknownFree);
}

void MemoryCalls::OnContextEnd(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  if (context != nullptr) ended_.insert(context);
}

// Only once the program goes on to allocate. The runtime ends its contexts at exit, and what they
// hold then was never freed.
void MemoryCalls::FreeWhatEndedContextsHeld() {
  const std::scoped_lock lock(mutex_);
  for (CUcontext context : std::exchange(ended_, {})) addresses_.FreeAllOf(context);
}

}  // namespace gpurec::cuda
