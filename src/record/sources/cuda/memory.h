#pragma once

#include <cupti.h>

#include <functional>
#include <mutex>
#include <set>

#include "record/sources/common/allocations.h"
#include "record/sources/common/pools.h"
#include "record/sources/common/stream_pools.h"
#include "record/sources/common/virtual_memory.h"
#include "record/sources/cuda/devices.h"

namespace gpurec::cuda {

// Records what the driver allocates and frees, from the arguments of its calls.
// Ownership: borrows all its arguments.
// Threads: those of the program. May throw std::bad_alloc.
class MemoryCalls {
 public:
  using DeviceOf = std::function<event::DeviceId(CUcontext)>;

  MemoryCalls(const Driver& driver, recorder::Recorder& recorder, Devices& devices,
              DeviceOf device_of)
      : driver_(driver),
        recorder_(recorder),
        devices_(devices),
        device_of_(std::move(device_of)),
        stream_pools_(recorder, "CUDA", [&driver](void* pool) {
          return driver.ReservedBytes(static_cast<CUmemoryPool>(pool));
        }) {}

  // Frees are taken here, before another thread can be given the address.
  void OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call);

  // `captured` if the call only added a node to a graph. `of_stream` is kNone if it takes no
  // stream.
  void OnExit(CUpti_CallbackId id, const CUpti_CallbackData& call, bool captured,
              event::DeviceId of_stream);

  void AfterWait() { stream_pools_.Settle(); }

  void OnContextEnd(CUcontext context);

  // For the start of a session: it has none of an earlier one's memory, but what it is told of.
  void Forget();
  void Inherit(const sources::Holding& holding);

 private:
  enum class Kind : uint8_t { kDevice, kAsync, kManaged, kPinned };

  void Allocate(const CUpti_CallbackData& call, Kind kind, const void* result, uint64_t bytes,
                event::DeviceId of_stream = {});
  void Create(const CUpti_CallbackData& call);
  void Free(uint64_t address);
  void FreeWhatEndedContextsHeld();

  const Driver& driver_;
  recorder::Recorder& recorder_;
  Devices& devices_;
  DeviceOf device_of_;
  sources::StreamPools stream_pools_;
  sources::Pools pools_{recorder_};
  sources::Allocations addresses_{recorder_};
  sources::VirtualMemory virtual_{recorder_};
  std::mutex mutex_;
  std::set<CUdeviceptr> of_graphs_;  // The graph's own, which come and go with no call.
  std::set<CUcontext> ended_;
};

}  // namespace gpurec::cuda
