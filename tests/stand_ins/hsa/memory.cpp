// Pools, copies and fills. Each agent has one pool, whose handle is its own plus one.

#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "stand_ins/hsa/runtime.h"

namespace stand_in {
namespace {

struct Block {
  size_t bytes;
  hsa_agent_t owner;
};

std::mutex mutex;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlast exit handlers.
auto& blocks = *new std::map<uint64_t, Block>;
std::atomic<bool> copy_profiling = false;

hsa_status_t Allocate(uint64_t pool, size_t bytes, void** out) {
  if (bytes > kPoolBytes) return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  if (bytes > kPoolBytes / 2) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *out = std::malloc(bytes);
  const std::scoped_lock lock(mutex);
  blocks[HandleOf(*out)] = {bytes, {pool - 1}};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t Free(void* address) {
  const std::scoped_lock lock(mutex);
  blocks.erase(HandleOf(address));
  std::free(address);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t GetPointerInfo(const void* address, hsa_amd_pointer_info_t* info,
                            void* (* /*allocate*/)(size_t), uint32_t* /*count*/,
                            hsa_agent_t** /*agents*/) {
  Require(info->size != 0, "the caller states the size of a pointer's info");
  const std::scoped_lock lock(mutex);
  info->type = HSA_EXT_POINTER_TYPE_UNKNOWN;
  for (const auto& [start, block] : blocks) {
    if (HandleOf(address) - start >= block.bytes) continue;
    info->type = HSA_EXT_POINTER_TYPE_HSA;
    info->agentOwner = block.owner;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t CopyAsync(void* to, hsa_agent_t /*to_agent*/, const void* from,
                       hsa_agent_t /*from_agent*/, size_t bytes, uint32_t wait_count,
                       const hsa_signal_t* waits, hsa_signal_t done) {
  if (to == nullptr || from == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (bytes == 0) return HSA_STATUS_SUCCESS;
  const bool timed = copy_profiling;
  if (timed) MarkAsCopy(done);
  std::thread([=, before = std::vector(waits, waits + wait_count)] {
    for (const hsa_signal_t signal : before) AwaitZero(signal);
    const uint64_t start = SystemTicks();
    std::memcpy(to, from, bytes);
    Complete(done, timed ? start : 0, std::max(SystemTicks(), start + 1));
  }).detach();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t CopyNow(void* to, const void* from, size_t bytes) {
  void* target = InCodeObject(to, bytes);
  const void* source = InCodeObject(from, bytes);
  std::memcpy(target != nullptr ? target : to, source != nullptr ? source : from, bytes);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t GetPoolInfo(hsa_amd_memory_pool_t /*pool*/, hsa_amd_memory_pool_info_t attribute,
                         void* out) {
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SIZE: return Answer(out, kPoolBytes);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: return Answer(out, true);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

template <class... Arguments>
hsa_status_t Succeed(Arguments... /*arguments*/) {
  return HSA_STATUS_SUCCESS;
}

void FillVirtualMemory(AmdExtTable& amd) {
  amd.hsa_amd_vmem_address_reserve_fn = [](void** out, size_t bytes, uint64_t, uint64_t) {
    return Allocate(kCpu.handle + 1, bytes, out);
  };
  amd.hsa_amd_vmem_handle_create_fn = [](hsa_amd_memory_pool_t, size_t, hsa_amd_memory_type_t,
                                         uint64_t, hsa_amd_vmem_alloc_handle_t* out) {
    static std::atomic<uint64_t> handles = 0;
    return Answer(out, ++handles);
  };
  amd.hsa_amd_vmem_handle_release_fn = Succeed;
  amd.hsa_amd_vmem_map_fn = Succeed;
  amd.hsa_amd_vmem_unmap_fn = Succeed;
}

}  // namespace

hsa_status_t CopyBatch(const workload::HsaBatchedCopy* copies, uint32_t count, uint32_t wait_count,
                       const hsa_signal_t* waits) {
  for (const workload::HsaBatchedCopy& one : std::span(copies, count)) {
    CopyAsync(one.to, kGpu, one.from, kGpu, one.bytes, wait_count, waits, one.done);
  }
  return HSA_STATUS_SUCCESS;
}

void FillMemory(CoreApiTable& core, AmdExtTable& amd) {
  amd.hsa_amd_agent_iterate_memory_pools_fn = [](hsa_agent_t agent, auto visit, void* data) {
    return visit({agent.handle + 1}, data);
  };
  amd.hsa_amd_memory_pool_get_info_fn = GetPoolInfo;
  amd.hsa_amd_memory_pool_allocate_fn = [](hsa_amd_memory_pool_t pool, size_t bytes, uint32_t,
                                           void** out) {
    return Allocate(pool.handle, bytes, out);
  };
  core.hsa_memory_allocate_fn = [](hsa_region_t region, size_t bytes, void** out) {
    return Allocate(region.handle, bytes, out);
  };
  amd.hsa_amd_memory_pool_free_fn = core.hsa_memory_free_fn = Free;
  amd.hsa_amd_agents_allow_access_fn = Succeed;
  amd.hsa_amd_pointer_info_fn = GetPointerInfo;
  FillVirtualMemory(amd);

  amd.hsa_amd_profiling_async_copy_enable_fn = [](bool enable) {
    copy_profiling = enable;
    return HSA_STATUS_SUCCESS;
  };
  amd.hsa_amd_memory_async_copy_fn = CopyAsync;
  amd.hsa_amd_memory_async_copy_on_engine_fn =
      [](void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, size_t bytes,
         uint32_t wait_count, const hsa_signal_t* waits, hsa_signal_t done,
         hsa_amd_sdma_engine_id_t, bool) {
        return CopyAsync(to, to_agent, from, from_agent, bytes, wait_count, waits, done);
      };
  amd.hsa_amd_memory_async_copy_rect_fn =
      [](const hsa_pitched_ptr_t* to, const hsa_dim3_t*, const hsa_pitched_ptr_t* from,
         const hsa_dim3_t*, const hsa_dim3_t* range, hsa_agent_t agent, hsa_amd_copy_direction_t,
         uint32_t wait_count, const hsa_signal_t* waits, hsa_signal_t done) {
        return CopyAsync(to->base, agent, from->base, agent, size_t{range->x} * range->y * range->z,
                         wait_count, waits, done);
      };
  core.hsa_memory_copy_fn = CopyNow;
  amd.hsa_amd_memory_fill_fn = [](void* to, uint32_t value, size_t count) {
    std::fill_n(static_cast<uint32_t*>(to), count, value);
    return HSA_STATUS_SUCCESS;
  };
}

}  // namespace stand_in
