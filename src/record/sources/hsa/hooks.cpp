// The functions that take the place of the runtime's.

#include "record/recorder/guest.h"
#include "record/sources/hsa/backend.h"
#include "record/sources/hsa/roctx.h"
#include "record/sources/hsa/waits.h"

namespace gpurec::hsa {
namespace {

using event::OpKind;

Backend& Ours() { return *backend.load(std::memory_order_acquire); }

template <class Work>
void Guarded(Work work) noexcept {
  const recorder::KeepErrno keep_errno;
  recorder::Guarded(Ours().context.recorder, work);
}

void LookForLibraries() {
  Ours().context.recorder.PollSources();
  ListenToRoctx(Ours().context.recorder);
}

// ---- Queues and kernels.

hsa_status_t CreateQueue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         QueueErrorHandler on_error, void* data, uint32_t private_bytes,
                         uint32_t group_bytes, hsa_queue_t** queue) {
  LookForLibraries();
  return Ours().queues.Create({agent, size, type, on_error, data, private_bytes, group_bytes},
                              queue);
}

hsa_status_t CreateQueues(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count) {
  LookForLibraries();
  return Ours().queues.Create(agent, descriptors, count);
}

// For work that we cannot record.
template <auto kEntry, const auto& kNote, class... Arguments>
hsa_status_t PassWithNote(Arguments... arguments) {
  const hsa_status_t status = (next.later.*kEntry)(arguments...);
  if (status == HSA_STATUS_SUCCESS) Ours().context.recorder.Note(kNote);
  return status;
}

constexpr std::string_view kCountedQueues = "kernels on ROCm's counted queues are not recorded";
constexpr std::string_view kBatchCopies = "ROCm's batched copies are not recorded";

hsa_status_t DestroyQueue(hsa_queue_t* queue) { return Ours().queues.Destroy(queue); }

hsa_status_t SetQueueProfiling(hsa_queue_t* queue, int enable) {
  return next.amd.hsa_amd_profiling_set_profiler_enabled_fn(
      queue, Ours().queues.IsTraced(queue) ? 1 : enable);
}

template <hsa_amd_tool_event ToolsApiTable::* kEntry>
hsa_status_t OnScratchEvent(hsa_amd_tool_event_t event) {
  Ours().queues.OnScratchEvent(event);
  return next.tools.*kEntry != nullptr ? (next.tools.*kEntry)(event) : HSA_STATUS_SUCCESS;
}

template <hsa_amd_tool_event ToolsApiTable::*... kEntries>
void HookScratchEvents(const LiveTables& tables) {
  (tables.Hook(kEntries, OnScratchEvent<kEntries>), ...);
}

hsa_status_t Freeze(hsa_executable_t executable, const char* options) {
  const hsa_status_t status = next.core.hsa_executable_freeze_fn(executable, options);
  if (status != HSA_STATUS_SUCCESS) return status;
  LookForLibraries();
  Guarded([&] {
    Ours().context.kernels.OnFrozen(executable);
    if (Counters* counters = Ours().counters) counters->OnFrozen(executable);
  });
  return status;
}

hsa_status_t DestroyExecutable(hsa_executable_t executable) {
  Ours().context.kernels.BeforeDestroy(executable);
  if (Counters* counters = Ours().counters) return counters->Destroy(executable);
  return next.core.hsa_executable_destroy_fn(executable);
}

// ---- Signals.

// What the program waited for is in the ring before it goes on.
template <auto kEntry>
hsa_signal_value_t WaitFor(hsa_signal_t signal, hsa_signal_condition_t condition,
                           hsa_signal_value_t value, uint64_t timeout, hsa_wait_state_t state) {
  const auto wait = [&] { return (next.core.*kEntry)(signal, condition, value, timeout, state); };
  if (timeout == 0) return wait();

  Wait call(Ours().context, signal, timeout);
  const hsa_signal_value_t seen = wait();
  const bool satisfied = Satisfies(seen, condition, value);
  call.End(satisfied);
  if (satisfied) Ours().Harvest();
  return seen;
}

template <auto kEntry>
void StoreInSignal(hsa_signal_t signal, hsa_signal_value_t value) {
  Ours().transfers.Before(Transfers::Change::kReuse, signal);
  (next.core.*kEntry)(signal, value);
}

template <auto... kEntries>
void HookStores(const LiveTables& tables) {
  (tables.Hook(kEntries, StoreInSignal<kEntries>), ...);
}

hsa_status_t DestroySignal(hsa_signal_t signal) {
  Ours().transfers.Before(Transfers::Change::kDestruction, signal);
  Ours().context.program_signals.Forget(signal);
  return next.core.hsa_signal_destroy_fn(signal);
}

// The times that went to our signal in place of the program's.
std::optional<Ticks> KeptTimes(hsa_signal_t signal) {
  Context& context = Ours().context;
  const ProgramSignals::Entry* entry = context.program_signals.Find(signal);
  if (entry == nullptr) return std::nullopt;
  Ours().queues.Harvest();
  const std::scoped_lock lock(context.results);
  return entry->Kept();
}

hsa_status_t GetDispatchTime(hsa_agent_t agent, hsa_signal_t signal,
                             hsa_amd_profiling_dispatch_time_t* times) {
  const hsa_status_t status = next.amd.hsa_amd_profiling_get_dispatch_time_fn(agent, signal, times);
  if (status != HSA_STATUS_SUCCESS) return status;
  if (const auto kept = KeptTimes(signal)) *times = {kept->start, kept->end};
  return status;
}

// ---- Copies and fills.

hsa_status_t SetCopyProfiling(bool /*enable*/) {
  return next.amd.hsa_amd_profiling_async_copy_enable_fn(true);
}

template <auto kEntry, class... Engine>
hsa_status_t CopyAsync(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                       size_t bytes, uint32_t wait_count, const hsa_signal_t* waits,
                       hsa_signal_t done, Engine... engine) {
  const char* call =
      sizeof...(engine) == 0 ? "hsa_amd_memory_async_copy" : "hsa_amd_memory_async_copy_on_engine";
  return Ours().transfers.Async({call, OpKind::kCopy, bytes, from_agent, to_agent}, done, [&] {
    return (next.amd.*kEntry)(to, to_agent, from, from_agent, bytes, wait_count, waits, done,
                              engine...);
  });
}

hsa_status_t CopyRectangle(const hsa_pitched_ptr_t* to, const hsa_dim3_t* to_offset,
                           const hsa_pitched_ptr_t* from, const hsa_dim3_t* from_offset,
                           const hsa_dim3_t* range, hsa_agent_t agent,
                           hsa_amd_copy_direction_t direction, uint32_t wait_count,
                           const hsa_signal_t* waits, hsa_signal_t done) {
  const uint64_t bytes = range != nullptr ? uint64_t{range->x} * range->y * range->z : 0;
  const bool from_host = direction == hsaHostToHost || direction == hsaHostToDevice;
  const bool to_host = direction == hsaHostToHost || direction == hsaDeviceToHost;
  return Ours().transfers.Async(
      {"hsa_amd_memory_async_copy_rect", OpKind::kCopy, bytes, from_host ? Transfers::kHost : agent,
       to_host ? Transfers::kHost : agent},
      done, [&] {
        return next.amd.hsa_amd_memory_async_copy_rect_fn(
            to, to_offset, from, from_offset, range, agent, direction, wait_count, waits, done);
      });
}

hsa_status_t CopyNow(void* to, const void* from, size_t bytes) {
  return Ours().transfers.Blocking(
      {"hsa_memory_copy", OpKind::kCopy, bytes, OwnerOf(from), OwnerOf(to)},
      [&] { return next.core.hsa_memory_copy_fn(to, from, bytes); });
}

hsa_status_t Fill(void* to, uint32_t value, size_t count) {
  return Ours().transfers.Blocking(
      {"hsa_amd_memory_fill", OpKind::kFill, count * sizeof(value), {}, OwnerOf(to)},
      [&] { return next.amd.hsa_amd_memory_fill_fn(to, value, count); });
}

// ---- Memory.

hsa_status_t AllocateFromPool(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags,
                              void** address) {
  Ours().context.recorder.PollSources();  // Before its allocator gets its first memory.
  const hsa_status_t status = next.amd.hsa_amd_memory_pool_allocate_fn(pool, bytes, flags, address);
  Guarded([&] { Ours().memory.OnAllocated(status, pool.handle, bytes, address); });
  return status;
}

hsa_status_t AllocateFromRegion(hsa_region_t region, size_t bytes, void** address) {
  const hsa_status_t status = next.core.hsa_memory_allocate_fn(region, bytes, address);
  Guarded([&] { Ours().memory.OnAllocated(status, region.handle, bytes, address); });
  return status;
}

hsa_status_t FreeToPool(void* address) {
  Ours().memory.BeforeFree(address);
  return next.amd.hsa_amd_memory_pool_free_fn(address);
}

hsa_status_t FreeToRegion(void* address) {
  Ours().memory.BeforeFree(address);
  return next.core.hsa_memory_free_fn(address);
}

hsa_status_t MakeHandle(hsa_amd_memory_pool_t pool, size_t bytes, hsa_amd_memory_type_t type,
                        uint64_t flags, hsa_amd_vmem_alloc_handle_t* handle) {
  const hsa_status_t status =
      next.amd.hsa_amd_vmem_handle_create_fn(pool, bytes, type, flags, handle);
  Guarded([&] { Ours().memory.OnHandleMade(status, pool.handle, bytes, handle); });
  return status;
}

hsa_status_t RetainHandle(hsa_amd_vmem_alloc_handle_t* handle, void* address) {
  const hsa_status_t status = next.amd.hsa_amd_vmem_retain_alloc_handle_fn(handle, address);
  if (status == HSA_STATUS_SUCCESS) Ours().memory.OnHandleRetained(*handle);
  return status;
}

hsa_status_t ReleaseHandle(hsa_amd_vmem_alloc_handle_t handle) {
  Ours().memory.BeforeRelease(handle);
  return next.amd.hsa_amd_vmem_handle_release_fn(handle);
}

hsa_status_t Map(void* address, size_t bytes, size_t offset, hsa_amd_vmem_alloc_handle_t handle,
                 uint64_t flags) {
  const hsa_status_t status = next.amd.hsa_amd_vmem_map_fn(address, bytes, offset, handle, flags);
  if (status == HSA_STATUS_SUCCESS) Guarded([&] { Ours().memory.OnMapped(address, handle); });
  return status;
}

hsa_status_t Unmap(void* address, size_t bytes) {
  Ours().memory.BeforeUnmap(address, bytes);
  return next.amd.hsa_amd_vmem_unmap_fn(address, bytes);
}

}  // namespace

void HookExecutables(const LiveTables& tables) {
  tables.Hook(&CoreApiTable::hsa_executable_freeze_fn, Freeze);
  tables.Hook(&CoreApiTable::hsa_executable_destroy_fn, DestroyExecutable);
}

void HookEntries(const LiveTables& tables) {
  using Core = CoreApiTable;
  using Amd = AmdExtTable;
  using Later = LaterAmdTable;
  using Tools = ToolsApiTable;
  tables.Hook(&Core::hsa_queue_create_fn, CreateQueue);
  tables.Hook(&Later::queue_create, CreateQueues);
  tables.Hook(&Later::counted_queue_acquire,
              PassWithNote<&Later::counted_queue_acquire, kCountedQueues>);
  tables.Hook(&Core::hsa_queue_destroy_fn, DestroyQueue);
  tables.Hook(&Amd::hsa_amd_profiling_set_profiler_enabled_fn, SetQueueProfiling);
  HookExecutables(tables);
  HookScratchEvents<&Tools::hsa_amd_tool_scratch_event_alloc_start_fn,
                    &Tools::hsa_amd_tool_scratch_event_alloc_end_fn,
                    &Tools::hsa_amd_tool_scratch_event_free_start_fn,
                    &Tools::hsa_amd_tool_scratch_event_free_end_fn,
                    &Tools::hsa_amd_tool_scratch_event_async_reclaim_start_fn,
                    &Tools::hsa_amd_tool_scratch_event_async_reclaim_end_fn>(tables);

  tables.Hook(&Core::hsa_signal_wait_relaxed_fn, WaitFor<&Core::hsa_signal_wait_relaxed_fn>);
  tables.Hook(&Core::hsa_signal_wait_scacquire_fn, WaitFor<&Core::hsa_signal_wait_scacquire_fn>);
  HookStores<&Core::hsa_signal_store_relaxed_fn, &Core::hsa_signal_store_screlease_fn,
             &Core::hsa_signal_silent_store_relaxed_fn,
             &Core::hsa_signal_silent_store_screlease_fn>(tables);
  tables.Hook(&Core::hsa_signal_destroy_fn, DestroySignal);
  tables.Hook(&Amd::hsa_amd_profiling_get_dispatch_time_fn, GetDispatchTime);

  tables.Hook(&Amd::hsa_amd_profiling_async_copy_enable_fn, SetCopyProfiling);
  tables.Hook(&Amd::hsa_amd_memory_async_copy_fn, CopyAsync<&Amd::hsa_amd_memory_async_copy_fn>);
  tables.Hook(&Amd::hsa_amd_memory_async_copy_on_engine_fn,
              CopyAsync<&Amd::hsa_amd_memory_async_copy_on_engine_fn>);
  tables.Hook(&Amd::hsa_amd_memory_async_copy_rect_fn, CopyRectangle);
  tables.Hook(&Later::memory_async_batch_copy,
              PassWithNote<&Later::memory_async_batch_copy, kBatchCopies>);
  tables.Hook(&Core::hsa_memory_copy_fn, CopyNow);
  tables.Hook(&Amd::hsa_amd_memory_fill_fn, Fill);

  tables.Hook(&Amd::hsa_amd_memory_pool_allocate_fn, AllocateFromPool);
  tables.Hook(&Amd::hsa_amd_memory_pool_free_fn, FreeToPool);
  tables.Hook(&Core::hsa_memory_allocate_fn, AllocateFromRegion);
  tables.Hook(&Core::hsa_memory_free_fn, FreeToRegion);
  tables.Hook(&Amd::hsa_amd_vmem_handle_create_fn, MakeHandle);
  tables.Hook(&Amd::hsa_amd_vmem_retain_alloc_handle_fn, RetainHandle);
  tables.Hook(&Amd::hsa_amd_vmem_handle_release_fn, ReleaseHandle);
  tables.Hook(&Amd::hsa_amd_vmem_map_fn, Map);
  tables.Hook(&Amd::hsa_amd_vmem_unmap_fn, Unmap);
}

}  // namespace gpurec::hsa
