// The graphs of the stand-in for libcuda.so.1. Nodes run one at a time. A copy of a node is
// announced as created and then as cloned, and results bear the ids of an executable's copies.
// Those of a child's nodes get these ids only afterwards. Instantiation also makes nodes that never
// run.

#include <algorithm>
#include <atomic>
#include <utility>

#include "stand_ins/cuda/handles.h"

namespace stand_in {

uint64_t NodeId(CUgraphNode node) { return node->id; }

uint32_t NextGraphId() {
  static std::atomic<uint32_t> ids = 0;
  return ++ids;
}

void NotifyOfNode(CUpti_CallbackId id, CUgraphNode node, CUgraphNode original) {
  CUpti_GraphData graph{.node = node, .originalNode = original};
  const CUpti_ResourceData data{.context = TheContext(), .resourceDescriptor = &graph};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

CUgraphNode AddNode(CUgraph graph, const CUgraphNode_st& node) {
  CUgraphNode before = std::exchange(graph->latest, &graph->nodes.emplace_back(node));
  if (before != nullptr) graph->edges.emplace_back(before, graph->latest);
  graph->latest->id = (uint64_t{graph->id} << 32) | graph->nodes.size();
  NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, graph->latest);
  return graph->latest;
}

namespace {

CUgraphNode CloneOf(CUgraphNode original, CUgraph clone) {
  return &*std::ranges::find(clone->nodes, original, &CUgraphNode_st::original);
}

std::vector<CUgraphNode> InOrder(CUgraph graph) {
  std::map<CUgraphNode, int> waiting;
  const std::multimap successors(graph->edges.begin(), graph->edges.end());
  for (const auto& [from, to] : graph->edges) ++waiting[to];
  std::vector<CUgraphNode> order;
  for (CUgraphNode_st& node : graph->nodes) {
    if (!waiting.contains(&node)) order.push_back(&node);
  }
  for (size_t done = 0; done < order.size(); ++done) {
    const auto [first, last] = successors.equal_range(order[done]);
    for (auto edge = first; edge != last; ++edge) {
      if (--waiting[edge->second] == 0) order.push_back(edge->second);
    }
  }
  return order;
}

void Release(CUgraph graph) {
  if (--graph->holders == 0) delete graph;
}

// NOLINTBEGIN(misc-no-recursion): graphs nest.
CUgraph Clone(CUgraph original) {
  auto* clone = new CUgraph_st();
  for (CUgraphNode_st& node : original->nodes) {
    CUgraphNode_st copy = node;
    copy.original = &node;
    if (node.child != nullptr) copy.child = Clone(node.child);
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, AddNode(clone, copy), &node);
  }
  clone->edges.clear();
  for (const auto& [from, to] : original->edges)
    clone->edges.emplace_back(CloneOf(from, clone), CloneOf(to, clone));
  return clone;
}

void Flatten(CUgraphExec exec, CUgraph graph, std::vector<CUgraphNode>& leaves) {
  for (CUgraphNode node : InOrder(graph)) {
    CUgraph child = exec->children.contains(node) ? exec->children[node] : node->child;
    child != nullptr ? Flatten(exec, child, leaves) : leaves.push_back(node);
  }
}
// NOLINTEND(misc-no-recursion)

std::vector<CUgraphNode> LeavesOf(CUgraphExec exec) {
  std::vector<CUgraphNode> leaves;
  Flatten(exec, exec->graph, leaves);
  return leaves;
}

CUgraphExec Instantiate(CUgraph graph, unsigned long long flags) {
  auto* exec = new CUgraphExec_st{graph, flags};
  ++graph->holders;
  for (CUgraphNode leaf : LeavesOf(exec)) {
    if (leaf->event != nullptr) continue;
    const uint64_t id = (uint64_t{exec->id} << 32) | exec->clones.size();
    CUgraphNode_st& copy = exec->clones.emplace_back();
    copy.id = leaf->id >> 32 == graph->id ? id : uint64_t{NextGraphId()} << 32;
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &copy);
    if (!Mode("no_clones")) NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &copy, leaf);
    copy.id = id;
  }
  // The clone of a node that holds a child is destroyed, and its handle is used again.
  for (CUgraphNode_st& holder : graph->nodes) {
    if (holder.child == nullptr) continue;
    CUgraphNode_st& copy = exec->clones.emplace_back();
    copy.id = (uint64_t{exec->id} << 32) | (2 * exec->clones.size());
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &copy);
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &copy, &holder);
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, &copy);
    ++copy.id;
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &copy);
  }
  return exec;
}

CUresult Replay(CUgraphExec exec, CUstream stream) {
  const std::vector<CUgraphNode> leaves = LeavesOf(exec);
  const Batch together;
  for (uint32_t position = 0; CUgraphNode leaf : leaves) {
    if (leaf->event != nullptr) {
      RecordEvent(leaf->event, stream);
      continue;
    }
    Work work = leaf->work;
    work.graph = exec->id;
    work.node = position++;
    Submit(stream, work);
  }
  return CUDA_SUCCESS;
}

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local bool forbidden_call_made = false;

}  // namespace

void NoteCallThatCapturesForbid() {
  forbidden_call_made |= thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  forbidden_call_made = false;
  return Give(&stream->capture, new CUgraph_st());
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  return forbidden_call_made ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph* clone, CUgraph original) {
  return TRACED(cuGraphClone, Give(clone, Clone(original)), clone, original);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                  size_t count, CUgraph child) {
  return TRACED(cuGraphAddChildGraphNode, Give(node, AddNode(graph, {.child = Clone(child)})), node,
                graph, after, count, child);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
             cuGraphInstantiateWithFlags_params{exec, graph, flags}, nullptr,
             [&] { return Give(exec, Instantiate(graph, flags)); });
}

CUresult cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t* flags) {
  return Give<cuuint64_t>(flags, exec->flags);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return TRACED(cuGraphExecChildGraphNodeSetParams, Give(&exec->children[node], child), exec, node,
                child);
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* result) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2,
             cuGraphExecUpdate_v2_params{exec, graph, result}, nullptr, [&] {
               ++graph->holders;
               Release(std::exchange(exec->graph, graph));
               return CUDA_SUCCESS;
             });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return Api(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, cuGraphLaunch_params{exec, stream}, nullptr,
             [&] { return Replay(exec, stream); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (size_t index = 0; nodes != nullptr && index < *count; ++index) {
    nodes[index] = &graph->nodes[index];
  }
  return Give(count, graph->nodes.size());
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to,
                         CUgraphEdgeData* /*data*/, size_t* count) {
  if (Mode("no_edges")) return CUDA_ERROR_NOT_SUPPORTED;
  for (size_t index = 0; from != nullptr && index < *count; ++index) {
    std::tie(from[index], to[index]) = graph->edges[index];
  }
  return Give(count, graph->edges.size());
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* /*edgeData*/, size_t count) {
  for (size_t index = 0; index < count; ++index) graph->edges.emplace_back(from[index], to[index]);
  return CUDA_SUCCESS;
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* /*edgeData*/, size_t count) {
  for (size_t index = 0; index < count; ++index)
    std::erase(graph->edges, std::pair(from[index], to[index]));
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  return Give(node, CloneOf(original, clone));
}

CUresult cuGraphDestroy(CUgraph graph) {
  Release(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return TRACED(cuGraphExecDestroy, (Release(exec->graph), delete exec, CUDA_SUCCESS), exec);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return Give(status, stream->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                 : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  const Work& work = node->work;
  return Give(kernel, {reinterpret_cast<CUfunction>(const_cast<char*>(work.name)), work.grid, 1, 1,
                       work.block, 1, 1});
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  return Give(copy, {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                     .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                     .WidthInBytes = node->work.bytes,
                     .Height = 1,
                     .Depth = 1});
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  return Give(fill, {.elementSize = 1, .width = node->work.bytes, .height = 1});
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  if (node->child != nullptr) return Give(type, CU_GRAPH_NODE_TYPE_GRAPH);
  if (node->event != nullptr) return Give(type, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
  if (node->work.kind == CUPTI_ACTIVITY_KIND_MEMCPY) return Give(type, CU_GRAPH_NODE_TYPE_MEMCPY);
  if (node->work.kind == CUPTI_ACTIVITY_KIND_MEMSET) return Give(type, CU_GRAPH_NODE_TYPE_MEMSET);
  return Give(type, CU_GRAPH_NODE_TYPE_KERNEL);
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  return Give(child, node->child);
}
