// The SDK's HIP adapter at work. The argument picks the scene.

#include <gpurec/conformance.h>
#include <gpurec/hip.h>

#include "workloads/hip_device.h"
#include "workloads/numbered.h"

namespace workload {
namespace {

void Require(gpurec_status status) {
  if (status != GPUREC_OK) throw std::runtime_error(gpurec_last_error());
}

void* NewGraph(void* /*stream*/) {
  hipGraph_t graph = nullptr;
  Check(hipGraphCreate(&graph, 0));
  return graph;
}

void CheckConformance(hipStream_t native, const gpurec_device& device) {
  gpurec_graph_api api{.size = sizeof(api), .self = native, .create = NewGraph};
  api.instantiate = [](void* /*stream*/, void* graph) -> void* {
    return Instantiate(static_cast<hipGraph_t>(graph));
  };
  api.launch = [](void* stream, void* runnable) {
    return gpurec_hip_status(
        hipGraphLaunch(static_cast<hipGraphExec_t>(runnable), static_cast<hipStream_t>(stream)));
  };
  api.begin_capture = [](void* stream) {
    return gpurec_hip_status(
        hipStreamBeginCapture(static_cast<hipStream_t>(stream), hipStreamCaptureModeGlobal));
  };
  api.end_capture = [](void* stream) -> void* {
    hipGraph_t graph = nullptr;
    Check(hipStreamEndCapture(static_cast<hipStream_t>(stream), &graph));
    return graph;
  };
  Require(gpurec_device_check(&device, &api));
}

// A hundred zones, each round one kernel of 300 µs.
void Rounds(hipStream_t native, const gpurec::Stream& stream, bool in_graph) {
  const gpurec::List list =
      gpurec::MakeList(stream, in_graph ? GPUREC_LIST_GRAPH : GPUREC_LIST_DIRECT);
  const auto enqueue = [&] {
    Launch(tock, 1, 1, native);
    GPUREC_STREAM_ZONE(list.get(), GPUREC_VERBOSITY_COARSE, "round");
    Launch(nap, 1, 1, native, 300U);
  };
  hipGraphExec_t graph = in_graph ? Capture(native, enqueue) : nullptr;
  for (int done = 0; done < 100; ++done) {
    if (in_graph) {
      Require(gpurec_list_prepare(list.get(), graph));
      Check(hipGraphLaunch(graph, native));
    } else {
      enqueue();
    }
    Require(gpurec_list_submit(list.get()));
  }
  Require(gpurec_stream_collect(stream.get(), GPUREC_WAIT));
}

}  // namespace
}  // namespace workload

int main(int /*argc*/, char** argv) try {
  using namespace workload;
  const std::string_view scene = argv[1];
  NewStream();  // So that the one with zones is not the first.
  hipStream_t native = NewStream();
  gpurec_device device;
  Require(gpurec_hip_device(native, &device));
  const gpurec::Stream stream = gpurec::MakeStream(device, "main");
  if (scene == "conformance") {
    CheckConformance(native, device);
  } else if (scene == "numbered") {
    NumberedZone(stream, argv[2], [&] { Launch(tick, 1, 1, native); });
  } else {
    Rounds(native, stream, scene == "captured");
  }
} catch (const std::exception& error) {
  std::cerr << "workload: " << error.what() << '\n';
  return 99;
}
