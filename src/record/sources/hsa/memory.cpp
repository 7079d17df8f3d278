#include "record/sources/hsa/memory.h"

namespace gpurec::hsa {

void Memory::OnAllocated(hsa_status_t status, uint64_t pool, uint64_t bytes, void* const* address) {
  if (const auto id = Charge(status, pool, bytes, false)) {
    addresses_.Add(*id, reinterpret_cast<uintptr_t>(*address), bytes);
  }
}

void Memory::OnHandleMade(hsa_status_t status, uint64_t pool, uint64_t bytes,
                          const hsa_amd_vmem_alloc_handle_t* handle) {
  if (const auto id = Charge(status, pool, bytes, true)) handles_.Add(*id, handle->handle, bytes);
}

void Memory::BeforeFree(const void* address) {
  if (address != nullptr) addresses_.Release(reinterpret_cast<uintptr_t>(address));
}

void Memory::OnMapped(const void* address, hsa_amd_vmem_alloc_handle_t handle) {
  const std::scoped_lock lock(mutex_);
  if (handles_.Retain(handle.handle)) mapped_[reinterpret_cast<uintptr_t>(address)] = handle.handle;
}

void Memory::BeforeUnmap(const void* address, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  const std::scoped_lock lock(mutex_);
  for (auto at = mapped_.lower_bound(start); at != mapped_.end() && at->first - start < bytes;
       at = mapped_.erase(at)) {
    handles_.ReleaseIfKnown(at->second);
  }
}

void Memory::OnShutDown() {
  addresses_.FreeAllOf(nullptr);
  handles_.FreeAllOf(nullptr);
}

std::optional<event::PoolId> Memory::Charge(hsa_status_t status, uint64_t pool, uint64_t bytes,
                                            bool is_virtual) {
  // The second is for a size that is beyond the whole pool.
  const bool too_big =
      status == HSA_STATUS_ERROR_OUT_OF_RESOURCES || status == HSA_STATUS_ERROR_INVALID_ALLOCATION;
  if (status != HSA_STATUS_SUCCESS && !too_big) return std::nullopt;

  const event::DeviceId device = agents_.DeviceOfPool(pool);
  const bool on_host = device == event::DeviceId::kNone;
  const char* plain = on_host ? "HSA pinned" : "HSA device";
  const event::PoolId id = pools_.Find(is_virtual ? "HSA virtual" : plain, device,
                                       on_host ? event::Memory::kPinned : event::Memory::kDevice);
  if (!too_big) return id;
  recorder_.FailToAllocate(id, bytes);
  return std::nullopt;
}

}  // namespace gpurec::hsa
