#include "record/sources/opencl/catalog.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "record/sources/common/uuid.h"

namespace gpurec::opencl {
namespace {

// A sub-device is recorded as the device that it is a part of.
cl_device_id RootOf(cl_device_id device) {
  while (auto* parent = Ask<cl_device_id>(next.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE)
                            .value_or(nullptr)) {
    device = parent;
  }
  return device;
}

uint32_t OrdinalOf(cl_device_id device) {
  cl_uint count = 0;
  next.clGetDeviceIDs(PlatformOf(device), CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> all(count);
  next.clGetDeviceIDs(PlatformOf(device), CL_DEVICE_TYPE_ALL, count, all.data(), nullptr);
  return static_cast<uint32_t>(std::ranges::find(all, device) - all.begin());
}

event::Device Describe(cl_device_id device, recorder::Recorder& recorder) {
  std::string name;
  AskText(name, next.clGetDeviceInfo, device, CL_DEVICE_NAME);
  const auto uuid = Ask<sources::Uuid>(next.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
  const bool has_uuid = uuid && *uuid != sources::Uuid();
  return {.memory_bytes =
              Ask<cl_ulong>(next.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE).value_or(0),
          .ordinal = OrdinalOf(device),
          .name = recorder.Intern(name),
          .uuid = has_uuid ? recorder.Intern(sources::FormatUuid(*uuid)) : event::NameId::kNone,
          .multiprocessors =
              Ask<cl_uint>(next.clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS).value_or(0),
          .api = event::Api::kOpenCl};
}

}  // namespace

std::optional<Queue> Catalog::Add(cl_command_queue handle, std::optional<Disguise> disguise) {
  const auto device = Ask<cl_device_id>(next.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE);
  const auto properties =
      Ask<cl_command_queue_properties>(next.clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES);
  if (!device || !properties) return std::nullopt;
  if ((*properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) == 0) {
    recorder_.Note(
        "the work of an OpenCL queue has no times, as the queue is older than the first session or "
        "was made by an extension; create it with CL_QUEUE_PROFILING_ENABLE");
  }
  const bool in_order = (*properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  Queue queue{.device_handle = *device,
              .device = FindDevice(RootOf(*device)),
              .ordering = in_order ? event::Ordering::kInOrder : event::Ordering::kOutOfOrder};

  const std::scoped_lock lock(mutex_);
  queue.stream = event::StreamId{++streams_};
  queues_[handle] = {.queue = queue, .disguise = std::move(disguise)};
  return queue;
}

std::optional<Queue> Catalog::Find(cl_command_queue handle) {
  if (handle == nullptr) return std::nullopt;
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = queues_.find(handle); found != queues_.end()) return found->second.queue;
  }
  return Add(handle, std::nullopt);
}

event::DeviceId Catalog::DeviceOf(cl_context context) {
  const auto only = Ask<cl_device_id>(next.clGetContextInfo, context, CL_CONTEXT_DEVICES);
  return only ? FindDevice(RootOf(*only)) : event::DeviceId::kNone;
}

std::optional<Disguise> Catalog::DisguiseOf(cl_command_queue handle) const {
  const std::shared_lock lock(mutex_);
  const auto found = queues_.find(handle);
  return found != queues_.end() ? found->second.disguise : std::nullopt;
}

void Catalog::DropDisguise(cl_command_queue handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = queues_.find(handle); found != queues_.end()) {
    found->second.disguise.reset();
  }
}

event::DeviceId Catalog::FindDevice(cl_device_id handle) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = devices_.find(handle); found != devices_.end()) return found->second;
  }
  const event::DeviceId id = recorder_.AddDevice(Describe(handle, recorder_));
  if (id == event::DeviceId::kNone) return id;
  const std::scoped_lock lock(mutex_);
  return devices_.try_emplace(handle, id).first->second;
}

cl_platform_id PlatformOf(cl_device_id device) {
  return Ask<cl_platform_id>(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM).value_or(nullptr);
}

}  // namespace gpurec::opencl
