#pragma once

#include <optional>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "record/recorder/recorder.h"
#include "record/sources/opencl/dispatch.h"

namespace gpurec::opencl {

using QueueProperties = std::vector<cl_queue_properties>;

struct Queue {
  cl_device_id device_handle = nullptr;
  event::DeviceId device{};
  event::StreamId stream{};
  event::Ordering ordering{};
};

// What the program believes of a queue on which we switched profiling on.
struct Disguise {
  std::optional<QueueProperties> properties;  // As it passed them, if it passed a list.
};

// The queues and devices of the process. A queue stays until its handle is reused, because its
// events outlive it.
// Ownership: borrows `recorder`.
// Threads: any. No driver call is made under its lock. May throw std::bad_alloc.
class Catalog {
 public:
  explicit Catalog(recorder::Recorder& recorder) : recorder_(recorder) {}

  // For a queue that has just been created.
  std::optional<Queue> Add(cl_command_queue handle, std::optional<Disguise> disguise);

  // Adds a queue that was made behind our back. Nothing for a handle that the driver rejects.
  std::optional<Queue> Find(cl_command_queue handle);

  // kNone if it has several, since memory may then be on any of them.
  event::DeviceId DeviceOf(cl_context context);

  std::optional<Disguise> DisguiseOf(cl_command_queue handle) const;
  void DropDisguise(cl_command_queue handle);

 private:
  struct Entry {
    Queue queue;
    std::optional<Disguise> disguise;
  };

  event::DeviceId FindDevice(cl_device_id handle);

  recorder::Recorder& recorder_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<cl_command_queue, Entry> queues_;
  std::unordered_map<cl_device_id, event::DeviceId> devices_;
  uint32_t streams_ = 0;
};

cl_platform_id PlatformOf(cl_device_id device);

}  // namespace gpurec::opencl
