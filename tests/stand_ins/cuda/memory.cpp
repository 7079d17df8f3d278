// The memory of the stand-in for libcuda.so.1, which is the host's. It refuses any one request of
// more than the device has.

#include <bit>

#include "stand_ins/cuda/handles.h"

using namespace stand_in;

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

}  // namespace

// The first argument is the call with its version, and the second what it does.
#define TRACED(call, result, ...) \
  Api(CUPTI_DRIVER_TRACE_CBID_##call, call##_params{__VA_ARGS__}, nullptr, [&] { return result; })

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
  return TRACED(cuMemAllocAsync, Allocate(address, bytes), address, bytes, stream);
}

CUresult cuMemFree(CUdeviceptr address) { return TRACED(cuMemFree_v2, Free(address), address); }
CUresult cuMemFreeHost(void* address) { return TRACED(cuMemFreeHost, Free(address), address); }

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return TRACED(cuMemFreeAsync, Free(address), address, stream);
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
