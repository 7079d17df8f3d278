#pragma once

#include <set>

#include "record/sources/common/pools.h"
#include "record/sources/common/stream_pools.h"
#include "record/sources/common/virtual_memory.h"
#include "record/sources/rocprofiler/api_table.h"
#include "record/sources/rocprofiler/places.h"

namespace gpurec::rocprofiler {

// Records what HIP allocates and frees, from the arguments of its calls.
// Ownership: borrows all its arguments.
// Threads: those of the program. May throw std::bad_alloc.
class Memory {
 public:
  Memory(const Hip& hip, recorder::Recorder& recorder, Places& places);

  // Frees are taken here, before another thread can be given the address.
  void OnEnter(Role role, const Arguments& given);

  // For a call that ran at `place`, and was not captured.
  void OnExit(Role role, const Arguments& given, const Place& place, hipError_t status);

  // An address that is a graph's own, and comes and goes with no call.
  void OnCaptured(const Arguments& given);

 private:
  void Allocate(Role role, const Arguments& given, const Place& place, bool succeeded);
  event::PoolId PoolFor(Role role, const Arguments& given, const Place& place);
  const void* OwnerOf(const Place& place);

  const Hip& hip_;
  recorder::Recorder& recorder_;
  Places& places_;
  sources::StreamPools stream_pools_;
  sources::Pools pools_{recorder_};
  sources::Allocations addresses_{recorder_};
  sources::VirtualMemory virtual_{recorder_};
  std::mutex mutex_;
  std::set<uint64_t> of_graphs_;
  std::set<event::DeviceId> owners_;
};

}  // namespace gpurec::rocprofiler
