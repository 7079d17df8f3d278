#include "record/sources/hsa/agents.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "record/sources/hsa/listing.h"

namespace gpurec::hsa {
namespace {

template <class Attribute>
std::string AskText(hsa_agent_t agent, Attribute attribute) {
  const auto text = Ask<std::array<char, 64>>(next.core.hsa_agent_get_info_fn, agent, attribute);
  return {text.data(), strnlen(text.data(), text.size())};
}

std::string PciAddressOf(hsa_agent_t agent) {
  const auto get_info = next.core.hsa_agent_get_info_fn;
  const auto place = Ask<uint32_t>(get_info, agent, HSA_AMD_AGENT_INFO_BDFID);
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}",
                     Ask<uint32_t>(get_info, agent, HSA_AMD_AGENT_INFO_DOMAIN), (place >> 8) & 0xff,
                     (place >> 3) & 0x1f, place & 7);
}

std::vector<hsa_amd_memory_pool_t> PoolsOf(hsa_agent_t agent) {
  return List<hsa_amd_memory_pool_t>(next.amd.hsa_amd_agent_iterate_memory_pools_fn, agent);
}

// Its coarse and fine-grained pools are views of the same memory.
uint64_t MemoryOf(hsa_agent_t agent) {
  uint64_t bytes = 0;
  for (const hsa_amd_memory_pool_t pool : PoolsOf(agent)) {
    bytes = std::max(bytes, Ask<size_t>(next.amd.hsa_amd_memory_pool_get_info_fn, pool,
                                        HSA_AMD_MEMORY_POOL_INFO_SIZE));
  }
  return bytes;
}

}  // namespace

Agents::Agents(recorder::Recorder& recorder) : recorder_(recorder) {
  for (const hsa_agent_t agent : List<hsa_agent_t>(next.core.hsa_iterate_agents_fn)) {
    const auto type =
        Ask<hsa_device_type_t>(next.core.hsa_agent_get_info_fn, agent, HSA_AGENT_INFO_DEVICE);
    if (type == HSA_DEVICE_TYPE_GPU) Add(agent);
  }
}

void Agents::Add(hsa_agent_t agent) {
  Gpu& gpu = gpus_.emplace_back();
  gpu.handle = agent;
  gpu.ordinal = static_cast<uint32_t>(gpus_.size() - 1);
  gpu.architecture = AskText(agent, HSA_AGENT_INFO_NAME);
  gpu.uuid = AskText(agent, HSA_AMD_AGENT_INFO_UUID);
  if (gpu.uuid == "GPU-XX") gpu.uuid.clear();
  gpu.pci_address = PciAddressOf(agent);
  for (const hsa_amd_memory_pool_t pool : PoolsOf(agent)) pool_owners_[pool.handle] = agent;
}

bool Agents::IsGpu(hsa_agent_t agent) const {
  return std::ranges::any_of(gpus_,
                             [&](const Gpu& gpu) { return gpu.handle.handle == agent.handle; });
}

event::DeviceId Agents::DeviceOf(hsa_agent_t agent) {
  for (Gpu& gpu : gpus_) {
    if (gpu.handle.handle != agent.handle) continue;
    const event::DeviceId id = gpu.id;
    return id != event::DeviceId::kNone ? id : Define(gpu);
  }
  return event::DeviceId::kNone;
}

event::DeviceId Agents::DeviceOfPool(uint64_t pool) {
  const auto found = pool_owners_.find(pool);
  return found != pool_owners_.end() ? DeviceOf(found->second) : event::DeviceId::kNone;
}

event::DeviceId Agents::Define(Gpu& gpu) {
  const std::string product = AskText(gpu.handle, HSA_AMD_AGENT_INFO_PRODUCT_NAME);
  const event::Device device{
      .memory_bytes = MemoryOf(gpu.handle),
      .ordinal = gpu.ordinal,
      .name = recorder_.Intern(product.empty() ? gpu.architecture : product),
      .uuid = gpu.uuid.empty() ? event::NameId::kNone : recorder_.Intern(gpu.uuid),
      .multiprocessors = Ask<uint32_t>(next.core.hsa_agent_get_info_fn, gpu.handle,
                                       HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
      .api = event::Api::kHsa};
  const std::scoped_lock lock(mutex_);
  if (gpu.id == event::DeviceId::kNone) gpu.id = recorder_.AddDevice(device);
  return gpu.id;
}

}  // namespace gpurec::hsa
