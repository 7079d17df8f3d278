#include "record/sources/rocprofiler/places.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace gpurec::rocprofiler {
namespace {

constexpr int kOwnDevice = -1;  // In a key, for a stream that does not follow the current device.

std::string PciAddressOf(const rocprofiler_agent_t& agent) {
  const uint32_t place = agent.location_id;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", agent.domain, (place >> 8) & 0xff,
                     (place >> 3) & 0x1f, place & 7);
}

}  // namespace

Places::Places(const Sdk& sdk, recorder::Recorder& recorder) : recorder_(recorder) {
  const auto keep = [](rocprofiler_agent_version_t /*version*/, const void** agents, size_t count,
                       void* gpus) {
    for (const void* listed : std::span(agents, count)) {
      const auto* agent = static_cast<const rocprofiler_agent_t*>(listed);
      if (agent->type == ROCPROFILER_AGENT_TYPE_GPU && agent->runtime_visibility.hsa != 0)
        static_cast<std::vector<Gpu>*>(gpus)->push_back({agent});
    }
    return ROCPROFILER_STATUS_SUCCESS;
  };
  constexpr size_t kBytesRead = offsetof(rocprofiler_agent_t, uuid) + sizeof(rocprofiler_uuid_t);
  Sdk::Check(sdk.list_agents(ROCPROFILER_AGENT_INFO_VERSION_0, keep, kBytesRead, &gpus_),
             "list the GPUs");
}

Place Places::Find(const Hip& hip, Cache& cache, hipStream_t stream) {
  if (const uint64_t generation = generation_; cache.generation != generation) [[unlikely]] {
    cache.streams.clear();
    cache.generation = generation;
  }
  if (stream == hipStreamLegacy) stream = nullptr;
  const bool is_default = stream == nullptr || stream == hipStreamPerThread;
  if (is_default && !cache.current) cache.current = hip.CurrentDevice();
  const std::pair key(stream, is_default ? cache.current.value_or(kOwnDevice) : kOwnDevice);
  if (const auto found = cache.streams.find(key); found != cache.streams.end()) [[likely]] {
    return found->second;
  }

  const std::optional<int> ordinal = is_default ? cache.current : hip.DeviceOf(stream);
  if (!ordinal) return {};
  const event::DeviceId device = DeviceOf(hip, *ordinal);
  const std::scoped_lock lock(mutex_);
  event::StreamId& id = stream == hipStreamPerThread ? cache.own[*ordinal] : of_streams_[key];
  return cache.streams[key] = {.device = device, .stream = Number(id), .ordinal = *ordinal};
}

// HIP numbers only the GPUs that it is told to use, in the order in which it is told.
event::DeviceId Places::DeviceOf(const Hip& hip, int ordinal) {
  std::unique_lock lock(mutex_);
  if (const auto found = of_ordinals_.find(ordinal); found != of_ordinals_.end())
    return found->second;
  lock.unlock();
  const std::string address = hip.PciAddressOf(ordinal);
  lock.lock();
  const auto gpu =
      std::ranges::find(gpus_, address, [](const Gpu& each) { return PciAddressOf(*each.agent); });
  return gpu != gpus_.end() ? of_ordinals_[ordinal] = Define(*gpu, ordinal)
                            : event::DeviceId::kNone;
}

void Places::Forget(hipStream_t stream) {
  const std::scoped_lock lock(mutex_);
  if (of_streams_.erase({stream, kOwnDevice}) > 0) ++generation_;
}

event::DeviceId Places::DeviceOf(rocprofiler_agent_id_t agent) {
  const std::scoped_lock lock(mutex_);
  const auto gpu =
      std::ranges::find(gpus_, agent.handle, [](const Gpu& each) { return each.agent->id.handle; });
  return gpu != gpus_.end() ? Define(*gpu, static_cast<int>(gpu - gpus_.begin()))
                            : event::DeviceId::kNone;
}

event::StreamId Places::StreamOf(rocprofiler_queue_id_t queue) {
  const std::scoped_lock lock(mutex_);
  return Number(of_queues_[queue.handle]);
}

event::DeviceId Places::OnlyDevice() {
  const std::scoped_lock lock(mutex_);
  return gpus_.size() == 1 ? Define(gpus_.front(), 0) : event::DeviceId::kNone;
}

event::DeviceId Places::Define(Gpu& gpu, int ordinal) {
  if (gpu.id != event::DeviceId::kNone) return gpu.id;
  const rocprofiler_agent_t& agent = *gpu.agent;
  uint64_t bytes = 0;
  for (const auto& bank : std::span(agent.mem_banks, agent.mem_banks_count))
    bytes = std::max(bytes, bank.size_in_bytes);
  uint64_t serial = 0;
  std::memcpy(&serial, &agent.uuid, sizeof(serial));
  return gpu.id = recorder_.AddDevice(
             {.memory_bytes = bytes,
              .ordinal = static_cast<uint32_t>(ordinal),
              .name =
                  recorder_.Intern(*agent.product_name != '\0' ? agent.product_name : agent.name),
              // As ROCr spells it, so that both backends take it for one GPU.
              .uuid = recorder_.Intern(serial != 0 ? fmt::format("GPU-{:016x}", serial) : ""),
              .multiprocessors = agent.cu_count,
              .api = event::Api::kHsa});
}

event::StreamId Places::Number(event::StreamId& stream) {
  if (stream == event::StreamId::kNone) stream = event::StreamId{++streams_};
  return stream;
}

}  // namespace gpurec::rocprofiler
