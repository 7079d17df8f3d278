// The memory of the stand-in for libcuda.so.1, which is the host's. It refuses any one request of
// more than the device has.

#include <bit>
#include <list>
#include <mutex>

#include "stand_ins/cuda/handles.h"

using namespace stand_in;

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h names it.
struct CUmemPoolHandle_st {
  bool on_host = false;
  uint64_t used = 0;
  uint64_t reserved = 0;
};

namespace {

constexpr size_t kDeviceBytes = size_t{1} << 30;

template <class Address>
CUresult Allocate(Address* address, size_t bytes) {
  if (bytes > kDeviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  return Give(address, std::bit_cast<Address>(reinterpret_cast<uintptr_t>(std::malloc(bytes))));
}

template <class Address>
CUresult Free(Address address) {
  constexpr uintptr_t kAlignment = 16;
  const auto number = std::bit_cast<uintptr_t>(address);
  if (number % kAlignment != 0) return CUDA_ERROR_INVALID_VALUE;
  std::free(std::bit_cast<void*>(number));
  return CUDA_SUCCESS;
}

struct Pools {
  std::mutex mutex;
  std::list<CUmemPoolHandle_st> all{1};  // The device's own is the first.
  std::map<CUdeviceptr, std::pair<CUmemoryPool, size_t>> taken;
};

Pools& pools = *new Pools();  // NOLINT(bugprone-throwing-static-initialization)

void Reserve(CUmemPoolHandle_st& pool, uint64_t at_least) {
  constexpr uint64_t kGranule = 32 << 20;
  pool.reserved = std::max(at_least, (pool.used + kGranule - 1) / kGranule * kGranule);
}

CUresult Take(CUmemoryPool pool, CUdeviceptr* address, size_t bytes) {
  if (Allocate(address, bytes) != CUDA_SUCCESS) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::scoped_lock lock(pools.mutex);
  pools.taken[*address] = {pool, bytes};
  pool->used += bytes;
  Reserve(*pool, pool->reserved);
  return CUDA_SUCCESS;
}

CUresult PutBack(CUdeviceptr address) {
  const std::scoped_lock lock(pools.mutex);
  if (const auto taken = pools.taken.extract(address)) {
    taken.mapped().first->used -= taken.mapped().second;
  }
  return Free(address);
}

}  // namespace

void stand_in::TrimPools() {
  const std::scoped_lock lock(pools.mutex);
  for (CUmemPoolHandle_st& pool : pools.all) Reserve(pool, 0);
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const std::scoped_lock lock(pools.mutex);
  pools.all.push_back({.on_host = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE});
  return Give(pool, &pools.all.back());
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute /*attr*/, void* value) {
  const std::scoped_lock lock(pools.mutex);
  return Give(static_cast<uint64_t*>(value), pool->reserved);
}

// NOLINTNEXTLINE(readability-non-const-parameter): cuda.h declares it.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  const std::scoped_lock lock(pools.mutex);
  if (!pools.taken.contains(address)) return CUDA_ERROR_INVALID_VALUE;
  CUmemoryPool pool = pools.taken.at(address).first;
  for (unsigned index = 0; index < count; ++index) {
    if (attributes[index] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) {
      Give(static_cast<CUmemoryPool*>(data[index]), pool);
    } else if (attributes[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      Give(static_cast<CUmemorytype*>(data[index]),
           pool->on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return TRACED(cuMemAllocFromPoolAsync, Take(pool, address, bytes), address, bytes, pool, stream);
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUmemLocation to, unsigned flags,
                            CUstream stream) {
  const Work move{.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                  .bytes = bytes,
                  .direction = to.type == CU_MEM_LOCATION_TYPE_DEVICE
                                   ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                                   : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH};
  return TRACED(cuMemPrefetchAsync_v2, Submit(stream, move), address, bytes, to, flags, stream);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return TRACED(cuMemAlloc_v2, Allocate(address, bytes), address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return TRACED(cuMemAllocManaged, Allocate(address, bytes), address, bytes, flags);
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  return TRACED(cuMemHostAlloc, Allocate(address, bytes), address, bytes, flags);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return TRACED(cuMemAllocAsync, Take(&pools.all.front(), address, bytes), address, bytes, stream);
}

CUresult cuMemFree(CUdeviceptr address) { return TRACED(cuMemFree_v2, Free(address), address); }
CUresult cuMemFreeHost(void* address) { return TRACED(cuMemFreeHost, Free(address), address); }

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return TRACED(cuMemFreeAsync, PutBack(address), address, stream);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return TRACED(cuMemCreate, Allocate(handle, bytes), handle, bytes, properties, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return TRACED(cuMemRelease, CUDA_SUCCESS, handle);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t /*alignment*/,
                             CUdeviceptr /*hint*/, unsigned long long /*flags*/) {
  return Allocate(address, bytes);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return TRACED(cuMemMap, CUDA_SUCCESS, address, bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return TRACED(cuMemUnmap, CUDA_SUCCESS, address, bytes);
}
