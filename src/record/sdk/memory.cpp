// GPUs, named pools and scratch.

#include <utility>

#include "record/sdk/observer.h"
#include "record/sdk/state.h"

using namespace gpurec;
using namespace gpurec::sdk;

namespace {

using event::LossKind;

bool IsRecorded(const gpurec_pool* pool) {
  return pool != nullptr &&
         (pool->level == GPUREC_LEVEL_BACKING || gpurec_recording_pool_level() != 0) &&
         Recording() != nullptr;
}

template <class Event>
bool Append(const Event& event, LossKind loss) {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  if (recorder.AppendInOrder(&recorder::Channel::memory, event, loss)) return true;
  recorder.Lose(loss, 1);
  return false;
}

gpurec_status Free(gpurec_pool& pool, const void* pointer) {
  const auto found = pool.live.find(pointer);
  if (found == pool.live.end()) return GPUREC_ERROR_ADDRESS;
  const event::AllocationId id = found->second;
  pool.live.erase(found);
  observer::TellFree(pool.name.c_str(), pointer);
  if (id == event::AllocationId::kNone) {  // With no allocation, it would be in no row.
    ProcessRecorder::Get().Lose(LossKind::kFreeRingFull, 1);
    return GPUREC_DROPPED;
  }
  const bool recorded = Append(event::Free{.time = Now(), .id = id}, LossKind::kFreeRingFull);
  return recorded ? GPUREC_OK : GPUREC_DROPPED;
}

event::NameId Intern(const char* text) {
  return ProcessRecorder::Get().InternLabel(text != nullptr ? text : "");
}

}  // namespace

gpurec_gpu gpurec_gpu_add(const gpurec_gpu_info* info) {
  event::DeviceId id{};
  Catching([&] {
    const gpurec_gpu_info gpu = Load(info);
    id = ProcessRecorder::Get().AddDevice({.memory_bytes = gpu.memory_bytes,
                                           .ordinal = gpu.ordinal,
                                           .name = Intern(gpu.name),
                                           .uuid = Intern(gpu.uuid)});
    return GPUREC_OK;
  });
  return static_cast<gpurec_gpu>(id);
}

gpurec_pool* gpurec_pool_open(const char* name, gpurec_level level) {
  return gpurec_pool_open_on(name, level, 0);
}

gpurec_pool* gpurec_pool_open_on(const char* name, gpurec_level level, gpurec_gpu gpu) {
  gpurec_pool* pool = nullptr;
  Catching([&] {
    if (level != GPUREC_LEVEL_BACKING && level != GPUREC_LEVEL_POOL) {
      return Fail(GPUREC_ERROR_ARGUMENT,
                  "a pool's level is GPUREC_LEVEL_BACKING or GPUREC_LEVEL_POOL");
    }
    const std::string text = name != nullptr && *name != '\0' ? name : "default";
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    auto found = state.pools.find({text, level, gpu});
    if (found == state.pools.end()) {
      const event::PoolId id =
          ProcessRecorder::Get().AddPool({.name = Intern(text.c_str()),
                                          .device = event::DeviceId{gpu},
                                          .level = static_cast<event::Level>(level)});
      if (id == event::PoolId::kNone) {
        return Fail(GPUREC_ERROR_STATE, "a process may have 65,536 pools; reuse their names");
      }
      found = state.pools.emplace(std::tuple(text, level, gpu), gpurec_pool{text, level, id}).first;
    }
    pool = &found->second;
    return GPUREC_OK;
  });
  return pool;
}

uint64_t gpurec_alloc(gpurec_pool* pool, const void* pointer, uint64_t bytes) {
  if (!IsRecorded(pool) || (pointer == nullptr && bytes == 0)) return 0;
  const event::Origin origin = ProcessRecorder::Get().Here();
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  Free(*pool, pointer);
  const event::AllocationId id{++state.allocations};
  event::AllocationId* kept = nullptr;
  try {
    kept = &pool->live[pointer];
  } catch (const std::exception&) {
    ProcessRecorder::Get().Lose(LossKind::kOutOfMemory, 1);
    return 0;
  }
  observer::TellAlloc(pool->name.c_str(), pointer, bytes);
  const bool recorded = Append(event::Alloc{.time = Now(),
                                            .id = id,
                                            .address = reinterpret_cast<uintptr_t>(pointer),
                                            .bytes = bytes,
                                            .pool = pool->id,
                                            .origin = origin},
                               LossKind::kMemoryRingFull);
  if (recorded) *kept = id;
  return recorded ? state.allocations - state.earlier_allocations : 0;
}

gpurec_status gpurec_alloc_failed(gpurec_pool* pool, uint64_t bytes) {
  if (!IsRecorded(pool)) return GPUREC_NOT_RECORDING;
  const event::Origin origin = ProcessRecorder::Get().Here();
  const std::scoped_lock lock(State::Get().mutex);
  const event::AllocFailure failure{
      .time = Now(), .bytes = bytes, .pool = pool->id, .origin = origin};
  return Append(failure, LossKind::kFailureRingFull) ? GPUREC_OK : GPUREC_DROPPED;
}

gpurec_status gpurec_free(gpurec_pool* pool, const void* pointer) {
  if (!IsRecorded(pool)) return GPUREC_NOT_RECORDING;
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  const gpurec_status status = Free(*pool, pointer);
  if (status != GPUREC_ERROR_ADDRESS) return status;
  if (pointer == nullptr) return GPUREC_NOT_RECORDING;
  return Fail(status,
              "the pool has no allocation at that address: it was freed before, is another pool's, "
              "or was made while nothing recorded");
}

gpurec_status gpurec_scratch_begin(gpurec_scratch* scratch) {
  if (Recording() == nullptr) return GPUREC_NOT_RECORDING;
  return Catching([&] {
    gpurec_scratch copy = Load(scratch);
    copy.begun = ToNs(Now());
    Store(copy, scratch);
    return GPUREC_OK;
  });
}

gpurec_status gpurec_scratch_end(gpurec_scratch* scratch) {
  if (Recording() == nullptr) return GPUREC_NOT_RECORDING;
  return Catching([&] {
    gpurec_scratch copy = Load(scratch);
    if (copy.op < GPUREC_SCRATCH_ALLOC || copy.op > GPUREC_SCRATCH_RECLAIM) {
      return Fail(GPUREC_ERROR_ARGUMENT, "a scratch event's op is one of GPUREC_SCRATCH_*");
    }
    const int64_t begun = std::exchange(copy.begun, 0);
    if (begun == 0) return Fail(GPUREC_ERROR_UNBALANCED, "call gpurec_scratch_begin first");
    Store(copy, scratch);
    static_assert(GPUREC_SCRATCH_USE_ONCE == event::Scratch::kUseOnce &&
                  GPUREC_SCRATCH_ALT == event::Scratch::kAlternate);
    return Append(event::Scratch{.start = TimeFromNs(begun),
                                 .end = Now(),
                                 .dispatch = copy.dispatch,
                                 .bytes = copy.bytes,
                                 .slots = copy.slots,
                                 .device = event::DeviceId{copy.gpu},
                                 .stream = event::StreamId{copy.stream},
                                 .op = static_cast<event::ScratchOp>(copy.op),
                                 .flags = static_cast<uint8_t>(copy.flags)},
                  LossKind::kScratchRingFull)
               ? GPUREC_OK
               : GPUREC_DROPPED;
  });
}
