// The questions that the capture tool asks on behalf of any backend.

#include <array>
#include <cstring>
#include <mutex>
#include <set>
#include <span>

#include "stand_ins/replay/capture.h"

namespace replay {
namespace {

// Calls `function` with the address of a T, and notes what it put there.
template <class T, class Function>
T Ask(const std::string& question, Function function) {
  T answer{};
  const auto result = function(&answer);
  Note(question, static_cast<int>(result), static_cast<void*>(&answer),
       sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return answer;
}

// For the functions that give their answer through their first parameter, and through their last.
#define ASK_FIRST(T, function, ...)                      \
  Ask<T>(Question(#function __VA_OPT__(, ) __VA_ARGS__), \
         [&](auto* out) { return function(out __VA_OPT__(, ) __VA_ARGS__); })
#define ASK_LAST(T, function, ...) \
  Ask<T>(Question(#function, __VA_ARGS__), [&](auto* out) { return function(__VA_ARGS__, out); })

// The nodes that this thread's call has made and not destroyed.
std::set<CUgraphNode>& NewNodes() {
  thread_local auto& nodes = *new std::set<CUgraphNode>();
  return nodes;
}

void AskAboutDevice(CUdevice device) {
  using Name = std::array<char, 64>;
  Ask<Name>(Question("cuDeviceGetName", device),
            [&](Name* name) { return cuDeviceGetName(name->data(), sizeof(Name), device); });
  ASK_FIRST(size_t, cuDeviceTotalMem, device);
  ASK_FIRST(int, cuDeviceGetCount);
  std::array<int, CU_DEVICE_ATTRIBUTE_MAX> values{};
  for (size_t index = 1; index < values.size(); ++index) {
    cuDeviceGetAttribute(&values[index], static_cast<CUdevice_attribute>(index), device);
  }
  Note(Question("cuDeviceGetAttribute", device), 0, values.data(), sizeof(values));
}

void AskAboutContext(CUcontext context) {
  ASK_LAST(uint32_t, cuptiGetDeviceId, context);
  ASK_LAST(uint32_t, cuptiGetContextId, context);
  const auto device = ASK_FIRST(CUdevice, cuCtxGetDevice);
  static std::once_flag once;
  std::call_once(once, AskAboutDevice, device);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  ASK_FIRST(size_t, cuCtxGetLimit, CU_LIMIT_STACK_SIZE);
  cuThreadExchangeStreamCaptureMode(&mode);
}

void AskAboutStream(CUcontext context, CUstream stream) {
  ASK_LAST(uint32_t, cuptiGetStreamIdEx, context, stream, uint8_t{stream == CU_STREAM_PER_THREAD});
  ASK_LAST(CUcontext, cuStreamGetCtx, stream);
  ASK_LAST(CUstreamCaptureStatus, cuStreamIsCapturing, stream);
}

void AskAboutMemory(CUdeviceptr address) {
  for (const auto attribute :
       {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_IS_MANAGED}) {
    ASK_FIRST(int, cuPointerGetAttribute, attribute, address);
  }
  const auto pool =
      ASK_FIRST(Word, cuPointerGetAttribute, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address);
  if (pool == 0) return;
  ASK_FIRST(CUmemoryPool, cuDeviceGetMemPool, 0);
  ASK_LAST(uint64_t, cuMemPoolGetAttribute, ToPointer<CUmemPoolHandle_st>(pool),
           CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  ASK_LAST(uint64_t, cuMemPoolGetAttribute, ToPointer<CUmemPoolHandle_st>(pool),
           CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

void AskAboutGraph(CUgraph graph) {  // NOLINT(misc-no-recursion): graphs nest.
  constexpr size_t kMost = 64;
  ASK_LAST(uint32_t, cuptiGetGraphId, graph);
  std::array<CUgraphNode, kMost> from{};
  std::array<CUgraphNode, kMost> to{};
  std::array<CUgraphEdgeData, kMost> data{};
  size_t count = 0;
  CUresult result = cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count);
  if (count > 0) result = cuGraphGetEdges(graph, from.data(), to.data(), data.data(), &count);
  Note(Question("cuGraphGetEdges from", graph), result, &from, count * sizeof(Word));
  Note(Question("cuGraphGetEdges to", graph), result, &to, count * sizeof(Word));

  std::array<CUgraphNode, kMost> nodes{};
  result = cuGraphGetNodes(graph, nullptr, &count);
  if (count > 0) result = cuGraphGetNodes(graph, nodes.data(), &count);
  Note(Question("cuGraphGetNodes", graph), result, &nodes, count * sizeof(Word));
  for (CUgraphNode node : std::span(nodes).first(count)) {
    ASK_LAST(uint64_t, cuptiGetGraphNodeId, node);
    if (ASK_LAST(CUgraphNodeType, cuGraphNodeGetType, node) == CU_GRAPH_NODE_TYPE_GRAPH) {
      AskAboutGraph(ASK_LAST(CUgraph, cuGraphChildGraphNodeGetGraph, node));
    }
  }
}

}  // namespace

void AskAboutVersions() {
  ASK_FIRST(int, cuDriverGetVersion);
  ASK_FIRST(uint32_t, cuptiGetVersion);
}

void AskAbout(const CUpti_CallbackData& call, const std::vector<Field>& fields) {
  // Instantiation may have given them other ids since.
  for (CUgraphNode node : NewNodes()) ASK_LAST(uint64_t, cuptiGetGraphNodeId, node);
  NewNodes().clear();
  const std::string_view name = call.functionName;
  if (call.context == nullptr || name.find("Destroy") != std::string_view::npos) return;
  // It may leave its graph as it was given.
  if (name.starts_with("cuStreamGetCaptureInfo")) return;
  const bool exit = call.callbackSite == CUPTI_API_EXIT;
  for (const Field& field : fields) {
    if (field.type == Field::Type::kOther || field.type == Field::Type::kText) continue;
    AskAboutContext(call.context);
    Word word = 0;
    std::memcpy(&word, static_cast<const char*>(call.functionParams) + field.offset, sizeof(word));
    if (field.type == Field::Type::kStream)
      AskAboutStream(call.context, ToPointer<CUstream_st>(word));
    if (word == 0 || !exit) continue;
    if (field.type == Field::Type::kGraph) AskAboutGraph(ToPointer<CUgraph_st>(word));
    if (field.pointee_size == 0) continue;
    word = *ToPointer<Word>(word);
    if (word == 0) continue;
    if (field.type == Field::Type::kNewGraph) AskAboutGraph(ToPointer<CUgraph_st>(word));
    if (field.type == Field::Type::kNewMemory) AskAboutMemory(word);
    if (field.type == Field::Type::kNewExec) {
      ASK_LAST(uint32_t, cuptiGetGraphExecId, ToPointer<CUgraphExec_st>(word));
      ASK_LAST(cuuint64_t, cuGraphExecGetFlags, ToPointer<CUgraphExec_st>(word));
    }
  }
}

// The driver may hold its locks here, so only CUPTI is asked.
void AskAbout(CUpti_CallbackId id, const CUpti_GraphData& graph) {
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) NewNodes().insert(graph.node);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) NewNodes().erase(graph.node);
  const bool cloned = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
  if (cloned && graph.originalNode != nullptr) {
    ASK_LAST(uint64_t, cuptiGetGraphNodeId, graph.originalNode);
  }
  if (graph.node != nullptr && (cloned || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
                                id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING)) {
    ASK_LAST(uint64_t, cuptiGetGraphNodeId, graph.node);
  }
  if (graph.graph != nullptr && (cloned || id <= CUPTI_CBID_RESOURCE_GRAPH_CLONED)) {
    ASK_LAST(uint32_t, cuptiGetGraphId, graph.graph);
  }
}

}  // namespace replay
