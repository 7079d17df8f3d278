#include "backends/cuda/driver.h"

#include <array>
#include <bit>
#include <map>
#include <span>
#include <vector>

#include "recorder/memo.h"
#include "recorder/uuid.h"

namespace gpurec::cuda {
namespace {

std::optional<uint64_t> MixEdges(const Driver& driver, CUgraph graph, std::span<CUgraphNode> nodes,
                                 uint64_t key) {
  size_t count = 0;
  if (driver.get_edges == nullptr ||
      driver.get_edges(graph, nullptr, nullptr, nullptr, &count) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  std::vector<CUgraphNode> ends(2 * count);
  std::vector<CUgraphEdgeData> data(count);
  if (count > 0 &&
      driver.get_edges(graph, ends.data(), &ends[count], data.data(), &count) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  std::map<CUgraphNode, uint64_t> positions;
  for (CUgraphNode node : nodes) positions.emplace(node, positions.size());
  for (CUgraphNode end : ends) key = recorder::Mix(key, positions[end]);
  return key;
}

}  // namespace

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

uint64_t Driver::ResidentThreads() const {
  CUdevice device = 0;
  int multiprocessors = 0;
  int threads = 0;
  if (get_device(&device) != CUDA_SUCCESS) return 0;
  get_attribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  get_attribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  return static_cast<uint64_t>(multiprocessors) * static_cast<uint64_t>(threads);
}

// CUDA does not list the calls that a capture forbids, so this one is taken to be among them.
std::optional<size_t> Driver::StackBytes() const {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (exchange_capture_mode(&mode) != CUDA_SUCCESS) return std::nullopt;
  size_t bytes = 0;
  const CUresult status = get_limit(&bytes, CU_LIMIT_STACK_SIZE);
  exchange_capture_mode(&mode);
  return status == CUDA_SUCCESS ? std::optional(bytes) : std::nullopt;
}

GraphShape Driver::ShapeOf(CUgraph graph) const {
  GraphShape shape{.topology = 0};
  for (std::vector<CUgraph> graphs{graph}; !graphs.empty();) {
    CUgraph next = graphs.back();
    graphs.pop_back();
    size_t count = 0;
    if (get_nodes(next, nullptr, &count) != CUDA_SUCCESS) return {.exact = false};
    std::vector<CUgraphNode> nodes(count);
    if (count > 0 && get_nodes(next, nodes.data(), &count) != CUDA_SUCCESS) return {.exact = false};
    for (CUgraphNode node : nodes) {
      CUgraphNodeType type{};
      if (get_node_type(node, &type) != CUDA_SUCCESS || type >= CU_GRAPH_NODE_TYPE_CONDITIONAL ||
          (type == CU_GRAPH_NODE_TYPE_GRAPH &&
           get_child_graph(node, &graphs.emplace_back()) != CUDA_SUCCESS)) {
        return {.exact = false};
      }
      if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
          type == CU_GRAPH_NODE_TYPE_MEMSET) {
        shape.ops.push_back(node);
      }
      if (shape.topology) shape.topology = recorder::Mix(*shape.topology, type);
    }
    if (shape.topology) shape.topology = MixEdges(*this, next, nodes, *shape.topology);
  }
  return shape;
}

}  // namespace gpurec::cuda
