// The player's libcuda.so.1. What is not here answers CUDA_ERROR_NOT_SUPPORTED.

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "stand_ins/replay/player.h"

namespace replay {

Player& ThePlayer() {
  static auto& player = *new Player();
  return player;
}

void CatchUp(Flush flush) {
  Player& player = ThePlayer();
  std::unique_lock lock(player.mutex);
  while (!player.due.empty() && player.due.front().flush <= flush) {
    const Image image = player.flushed[player.due.front().memory] = player.due.front();
    player.due.pop_front();
    std::memcpy(image.memory, image.words.data(), image.words.size() * sizeof(Word));
    if (!image.handed_back) continue;
    lock.unlock();
    std::thread(player.complete, nullptr, 0, image.memory, kBufferBytes, image.size).join();
    lock.lock();
  }
}

int Recall(void* out, const std::string& question) {
  const std::scoped_lock lock(ThePlayer().mutex);
  const auto found = ThePlayer().answers.find(question);
  if (found == ThePlayer().answers.end()) return -1;
  const Answer& answer = found->second;
  if (out != nullptr && answer.result == 0) std::memcpy(out, answer.words.data(), answer.size);
  return answer.result;
}

namespace {

template <class... Arguments>
CUresult Tell(auto* out, const char* function, Arguments... arguments) {
  const int result = Recall(static_cast<void*>(out), Question(function, arguments...));
  return result < 0 ? CUDA_ERROR_NOT_SUPPORTED : static_cast<CUresult>(result);
}

CUresult TellNodes(CUgraphNode* out, size_t* count, const char* function, CUgraph graph) {
  std::array<CUgraphNode, 64> nodes{};
  const CUresult result = Tell(nodes.data(), function, graph);
  const auto all = static_cast<size_t>(std::ranges::find(nodes, nullptr) - nodes.begin());
  *count = out != nullptr ? std::min(*count, all) : all;
  if (out != nullptr) std::copy_n(nodes.begin(), *count, out);
  return result;
}

}  // namespace
}  // namespace replay

using namespace replay;

CUresult cuDriverGetVersion(int* out) TELL();
CUresult cuDeviceGetCount(int* out) TELL();
CUresult cuDeviceGetMemPool(CUmemoryPool* out, CUdevice device) TELL(device);
CUresult cuCtxGetDevice(CUdevice* out) TELL();
CUresult cuCtxGetLimit(size_t* out, CUlimit limit) TELL(limit);
CUresult cuStreamGetCtx(CUstream stream, CUcontext* out) TELL(stream);
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* out) TELL(stream);
CUresult cuPointerGetAttribute(void* out, CUpointer_attribute which, CUdeviceptr at)
    TELL(which, at);
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* out)
    TELL(pool, which);
CUresult cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t* out) TELL(exec);
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* out) TELL(node);
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* out) TELL(node);

CUresult cuDeviceTotalMem(size_t* out, CUdevice device) {
  return Tell(out, "cuDeviceTotalMem", device);
}

CUresult cuDeviceGetName(char* out, int size, CUdevice device) {
  std::array<char, 64> name{};
  const CUresult result = Tell(name.data(), __func__, device);
  std::strncpy(out, name.data(), static_cast<size_t>(size));
  return result;
}

CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute which, CUdevice device) {
  std::array<int, CU_DEVICE_ATTRIBUTE_MAX> values{};
  const CUresult result = Tell(values.data(), __func__, device);
  *out = values.at(which);
  return result;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** out,
                                CUdeviceptr at) {
  for (unsigned index = 0; index < count; ++index) {
    const CUresult result = cuPointerGetAttribute(out[index], which[index], at);
    if (result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return TellNodes(nodes, count, __func__, graph);
}

// The cases' edges are all of the plain kind.
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                         size_t* count) {
  if (data != nullptr) std::fill_n(data, *count, CUgraphEdgeData{});
  TellNodes(from, count, "cuGraphGetEdges from", graph);
  return TellNodes(to, count, "cuGraphGetEdges to", graph);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}
