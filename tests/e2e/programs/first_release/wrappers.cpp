// The C++ wrappers, with the adapters for CUDA and Tracy. It prints what Tracy would have been
// sent, and does not load Tracy's client, which broadcasts on the network.

#include <gpurec/conformance.h>
#include <gpurec/cuda.h>
#include <gpurec/tracy.hpp>

#include <string>

#include "check.h"

uint64_t ___tracy_alloc_srcloc_name(uint32_t, const char*, size_t, const char*, size_t,
                                    const char* name, size_t size, uint32_t) {
  return static_cast<uint64_t>(printf("%.*s", static_cast<int>(size), name));
}
void ___tracy_emit_gpu_new_context_serial(___tracy_gpu_new_context_data) {}
void ___tracy_emit_gpu_context_name_serial(___tracy_gpu_context_name_data data) {
  printf("%.*s:", data.len, data.name);
}
void ___tracy_emit_gpu_zone_begin_alloc_serial(___tracy_gpu_zone_begin_data) { putchar('('); }
void ___tracy_emit_gpu_zone_end_serial(___tracy_gpu_zone_end_data) { putchar(')'); }
void ___tracy_emit_gpu_time_serial(___tracy_gpu_time_data data) { CHECK(data.gpuTime > 0); }
void ___tracy_emit_memory_alloc_callstack_named(const void*, size_t size, int32_t, int32_t,
                                                const char* name) {
  printf(" +%s %zu", name, size);
}
void ___tracy_emit_memory_free_callstack_named(const void*, int32_t, int32_t, const char* name) {
  printf(" -%s", name);
}

namespace {

constexpr auto kFine = GPUREC_VERBOSITY_FINE;
CUstream native = nullptr;

void* NewGraph(void*) {
  CUgraph graph = nullptr;
  cuGraphCreate(&graph, 0);
  return graph;
}
void* Instantiate(void*, void* graph) {
  CUgraphExec executable = nullptr;
  cuGraphInstantiateWithFlags(&executable, static_cast<CUgraph>(graph), 0);
  return executable;
}
gpurec_status Launch(void*, void* executable) {
  return gpurec_cuda_status(cuGraphLaunch(static_cast<CUgraphExec>(executable), native));
}
gpurec_status BeginCapture(void*) {
  return gpurec_cuda_status(cuStreamBeginCapture(native, CU_STREAM_CAPTURE_MODE_GLOBAL));
}
void* EndCapture(void*) {
  CUgraph graph = nullptr;
  cuStreamEndCapture(native, &graph);
  return graph;
}

void ReplayTwice(const gpurec::List& list, void* graph) {
  void* executable = Instantiate(nullptr, graph);
  for (int replay = 0; replay < 2; ++replay) {
    OK(gpurec_list_prepare(list.get(), executable));
    OK(Launch(nullptr, executable));
    OK(gpurec_list_collect(list.get(), GPUREC_WAIT));
  }
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuStreamCreate(&native, CU_STREAM_NON_BLOCKING);
  const gpurec::TracyAdapter tracy;
  const gpurec::Buffer buffer(gpurec_buffer_create());
  GPUREC_ZONE("main");
  GPUREC_ZONE_NAMED(std::to_string(42).c_str());

  gpurec_device* device = FENCED(gpurec_device);
  gpurec_graph_api* graphs = FENCED(gpurec_graph_api);
  *graphs = {sizeof(*graphs), nullptr, NewGraph, Instantiate, Launch, BeginCapture, EndCapture};
  OK(gpurec_cuda_device(native, device));
  OK(gpurec_device_check(device, graphs));
  const gpurec::Stream stream = gpurec::MakeStream(*device, "stream");

  const gpurec::List direct = gpurec::MakeList(stream);
  {
    GPUREC_STREAM_ZONE(direct.get(), kFine, "outer");
    GPUREC_STREAM_ZONE(direct.get(), kFine, "inner");
  }
  OK(gpurec_list_collect(direct.get(), GPUREC_WAIT));

  const gpurec::List captured = gpurec::MakeList(stream, GPUREC_LIST_GRAPH);
  OK(BeginCapture(nullptr));
  {
    GPUREC_STREAM_ZONE(captured.get(), kFine, "captured");
  }
  ReplayTwice(captured, EndCapture(nullptr));

  const gpurec::List built = gpurec::MakeList(stream, GPUREC_LIST_GRAPH);
  void* last = nullptr;
  gpurec_place* place = FENCED(gpurec_place);
  *place = {sizeof(*place), NewGraph(nullptr), &last, 0};
  GPUREC_GRAPH_ZONE_BEGIN(built.get(), kFine, "built", place, &last);
  place->after_count = 1;
  GPUREC_GRAPH_ZONE_END(built.get(), place, &last);
  ReplayTwice(built, place->graph);

  gpurec_pool* pool = gpurec_pool_open("heap", GPUREC_LEVEL_BACKING);
  gpurec_alloc(pool, &last, 8);
  gpurec_free(pool, &last);
  CHECK(tracy.skipped_zones() == 0);
}
