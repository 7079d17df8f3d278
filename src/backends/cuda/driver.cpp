#include "backends/cuda/driver.h"

#include <array>
#include <bit>
#include <vector>

#include "recorder/uuid.h"

namespace gpurec::cuda {

Driver Driver::Attach() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  try {
    if (library == nullptr) throw Error("it is not loaded");
    return {.library = library};
  } catch (const Error& error) {
    throw Error(std::string("libcuda.so.1 cannot be used: ") + error.what() +
                "; upgrade the NVIDIA driver");
  }
}

int Driver::Version() const {
  int version = 0;
  get_version(&version);
  return version;
}

event::Device Driver::Describe(uint32_t ordinal, recorder::Recorder& recorder) const {
  const auto handle = static_cast<CUdevice>(ordinal);
  event::Device device{.ordinal = ordinal, .api = event::Api::kCuda};
  if (std::array<char, 256> name{};
      get_name(name.data(), name.size() - 1, handle) == CUDA_SUCCESS) {
    device.name = recorder.Intern(name.data());
  }
  if (CUuuid uuid{}; get_uuid(&uuid, handle) == CUDA_SUCCESS) {
    device.uuid = recorder.Intern(recorder::FormatUuid(std::bit_cast<recorder::Uuid>(uuid)));
  }
  if (size_t bytes = 0; get_memory(&bytes, handle) == CUDA_SUCCESS) device.memory_bytes = bytes;
  if (int count = 0;
      get_attribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle) == CUDA_SUCCESS) {
    device.multiprocessors = static_cast<uint32_t>(count);
  }
  return device;
}

std::optional<uint32_t> Driver::CountOps(CUgraph graph) const {
  uint32_t ops = 0;
  for (std::vector<CUgraph> graphs{graph}; !graphs.empty();) {
    CUgraph next = graphs.back();
    graphs.pop_back();
    size_t count = 0;
    if (get_nodes(next, nullptr, &count) != CUDA_SUCCESS) return std::nullopt;
    std::vector<CUgraphNode> nodes(count);
    if (count > 0 && get_nodes(next, nodes.data(), &count) != CUDA_SUCCESS) return std::nullopt;
    for (CUgraphNode node : nodes) {
      CUgraphNodeType type{};
      if (get_node_type(node, &type) != CUDA_SUCCESS || type >= CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        return std::nullopt;
      }
      if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
          get_child_graph(node, &graphs.emplace_back()) != CUDA_SUCCESS) {
        return std::nullopt;
      }
      ops += uint32_t{type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                      type == CU_GRAPH_NODE_TYPE_MEMSET};
    }
  }
  return ops;
}

}  // namespace gpurec::cuda
