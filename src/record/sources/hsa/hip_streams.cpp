#include "record/sources/hsa/hip_streams.h"

#include <unistd.h>

#include "base/process.h"
#include "base/symbol.h"
#include "record/sources/hsa/queues/queue.h"

namespace gpurec::hsa {

sources::TracedStream FindQueueOfHipStream(void* stream) {
  // As with AMD_DIRECT_DISPATCH=0, where another thread writes the packets.
  static constinit std::atomic<bool> is_hopeless = false;
  if (is_hopeless) return {};
  const std::optional<std::string> path = MappedLibrary(getpid(), "libamdhip64");
  void* hip = path ? dlopen(path->c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  auto* is_capturing = FindFunction<int(void*, int*)>(hip, "hipStreamIsCapturing");
  auto* create = FindFunction<int(void**)>(hip, "hipEventCreate");
  auto* record = FindFunction<int(void*, void*)>(hip, "hipEventRecord");
  auto* destroy = FindFunction<int(void*)>(hip, "hipEventDestroy");
  auto* current_device = FindFunction<int(int*)>(hip, "hipGetDevice");
  auto* device_of = FindFunction<int(void*)>(hip, "hipGetStreamDeviceId");
  if (is_capturing == nullptr || create == nullptr || record == nullptr || destroy == nullptr ||
      current_device == nullptr || device_of == nullptr) {
    is_hopeless = true;
    return {};
  }

  // An event belongs to the current device.
  int device = 0;
  int capture = 0;
  void* event = nullptr;
  if (current_device(&device) != 0 || device != device_of(stream) ||
      (stream != nullptr && is_capturing(stream, &capture) != 0) || capture != 0 ||
      create(&event) != 0) {
    return {};
  }
  Queue::last_rung = nullptr;
  const Queue* queue = record(event, stream) == 0 ? Queue::last_rung : nullptr;
  destroy(event);
  if (queue != nullptr) return {queue->device(), queue->stream()};
  is_hopeless = true;
  return {};
}

}  // namespace gpurec::hsa
