#pragma once

#include <map>
#include <mutex>

#include "record/sources/common/allocations.h"
#include "record/sources/common/pools.h"
#include "record/sources/hsa/agents.h"

namespace gpurec::hsa {

// Records what the program takes from the runtime's pools, by address or by handle.
// Ownership: borrows both arguments.
// Threads: any, under short locks. May throw std::bad_alloc.
class Memory {
 public:
  Memory(recorder::Recorder& recorder, Agents& agents) : recorder_(recorder), agents_(agents) {}

  // Each reads its result only if the call has succeeded.
  void OnAllocated(hsa_status_t status, uint64_t pool, uint64_t bytes, void* const* address);
  void OnHandleMade(hsa_status_t status, uint64_t pool, uint64_t bytes,
                    const hsa_amd_vmem_alloc_handle_t* handle);

  void BeforeFree(const void* address);

  // A handle's memory lasts until it is both released and unmapped. It may be another process's.
  void OnHandleRetained(hsa_amd_vmem_alloc_handle_t handle) { handles_.Retain(handle.handle); }
  void BeforeRelease(hsa_amd_vmem_alloc_handle_t handle) { handles_.ReleaseIfKnown(handle.handle); }
  void OnMapped(const void* address, hsa_amd_vmem_alloc_handle_t handle);
  void BeforeUnmap(const void* address, size_t bytes);

  void OnShutDown();

 private:
  // Nothing if the call has failed.
  std::optional<event::PoolId> Charge(hsa_status_t status, uint64_t pool, uint64_t bytes,
                                      bool is_virtual);

  recorder::Recorder& recorder_;
  Agents& agents_;
  sources::Pools pools_{recorder_};
  sources::Allocations addresses_{recorder_};
  sources::Allocations handles_{recorder_};
  std::mutex mutex_;
  std::map<uintptr_t, uint64_t> mapped_;
};

}  // namespace gpurec::hsa
