#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "record/recorder/recorder.h"
#include "record/sources/rocprofiler/hip.h"
#include "record/sources/rocprofiler/sdk.h"

namespace gpurec::rocprofiler {

// Where work runs.
struct Place {
  event::DeviceId device{};
  event::StreamId stream{};
  int ordinal = 0;  // HIP's number for the device.
};

// Gives ids to GPUs and streams, whether HIP or rocprofiler-sdk names them. A GPU is defined when
// it is first used. Ownership: borrows `recorder`. Threads: any, under a lock that is never held
// across a call into ROCm. May throw std::bad_alloc.
class Places {
 public:
  // Spares a thread the lock, and any question to HIP.
  struct Cache {
    uint64_t generation = 0;
    std::optional<int> current;
    std::map<std::pair<hipStream_t, int>, Place> streams;
    std::map<int, event::StreamId> own;  // Its default stream on each device.
  };

  // Throws Error.
  Places(const Sdk& sdk, recorder::Recorder& recorder);

  // Blank if there is no such stream, in which case the call is about to fail.
  Place Find(const Hip& hip, Cache& cache, hipStream_t stream);
  event::DeviceId DeviceOf(const Hip& hip, int ordinal);
  void Forget(hipStream_t stream);

  // For work that HIP did not launch.
  event::DeviceId DeviceOf(rocprofiler_agent_id_t agent);
  event::StreamId StreamOf(rocprofiler_queue_id_t queue);
  event::DeviceId OnlyDevice();

 private:
  struct Gpu {
    const rocprofiler_agent_t* agent = nullptr;  // It lasts as long as rocprofiler-sdk does.
    event::DeviceId id{};
  };

  event::DeviceId Define(Gpu& gpu, int ordinal);
  event::StreamId Number(event::StreamId& stream);

  recorder::Recorder& recorder_;
  std::atomic<uint64_t> generation_ = 0;
  std::mutex mutex_;
  std::vector<Gpu> gpus_;
  std::map<int, event::DeviceId> of_ordinals_;
  std::map<std::pair<hipStream_t, int>, event::StreamId> of_streams_;
  std::map<uint64_t, event::StreamId> of_queues_;
  uint32_t streams_ = 0;
};

}  // namespace gpurec::rocprofiler
