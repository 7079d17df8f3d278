// The SDK's CUDA adapter at work. The argument picks the scene.

#include <gpurec/conformance.h>
#include <gpurec/cuda.h>
#include <gpurec/gpurec.hpp>

#include <iostream>
#include <map>

#include "workloads/cuda_module.h"
#include "workloads/numbered.h"

namespace workload {
namespace {

constexpr auto kCoarse = GPUREC_VERBOSITY_COARSE;
constexpr int kRepeats = 1000;

void Require(gpurec_status status) {
  if (status != GPUREC_OK) {
    throw std::runtime_error(std::to_string(status) + " " + gpurec_last_error());
  }
}

class Scenes {
 public:
  Scenes() {
    Check(cuStreamCreate(&native_, CU_STREAM_NON_BLOCKING));
    Require(gpurec_cuda_device(native_, &device_));
    stream_ = gpurec::MakeStream(device_, "main");
  }

  void Conformance() {
    gpurec_graph_api api{.size = sizeof(api), .self = this};
    api.create = [](void* /*self*/) -> void* { return NewGraph(); };
    api.instantiate = [](void* /*self*/, void* graph) -> void* {
      return Instantiate(static_cast<CUgraph>(graph));
    };
    api.launch = [](void* self, void* exec) {
      return gpurec_cuda_status(
          cuGraphLaunch(static_cast<CUgraphExec>(exec), static_cast<Scenes*>(self)->native_));
    };
    api.begin_capture = [](void* self) {
      return static_cast<Scenes*>(self)->BeginCapture(), GPUREC_OK;
    };
    api.end_capture = [](void* self) -> void* { return static_cast<Scenes*>(self)->EndCapture(); };
    Require(gpurec_device_check(&device_, &api));
  }

  void Refused() {
    BeginCapture();
    gpurec_device device;
    if (gpurec_cuda_device(native_, &device) != GPUREC_OK) std::cout << gpurec_last_error() << '\n';
  }

  void Numbered(const char* trace) {
    NumberedZone(stream_, trace, [this] { Launch("tick"); });
  }

  // The host stays far ahead of the stream, for two seconds or so.
  void Busy() {
    const gpurec::List list = gpurec::MakeList(stream_);
    for (int lead = 0; lead < 200; ++lead) Launch("tock");
    for (int done = 0; done < kRepeats; ++done) {
      for (int filler = 0; filler < 40; ++filler) Launch("busy");
      {
        GPUREC_STREAM_ZONE(list.get(), kCoarse, "round");
        Launch("tick");
      }
      Require(gpurec_list_submit(list.get()));
    }
    Require(gpurec_stream_collect(stream_.get(), GPUREC_WAIT));
  }

  void Captured() {
    const gpurec::List list = gpurec::MakeList(stream_, GPUREC_LIST_GRAPH);
    BeginCapture();
    {
      GPUREC_STREAM_ZONE(list.get(), kCoarse, "graph");
      Launch("busy");
      GPUREC_STREAM_ZONE(list.get(), kCoarse, "round");
      Launch("tick");
    }
    Replay(list, EndCapture());
  }

  void Built() {
    const gpurec::List list = gpurec::MakeList(stream_, GPUREC_LIST_GRAPH);
    CUgraph graph = NewGraph();
    void* last = nullptr;
    gpurec_place place{.size = sizeof(place), .graph = graph, .after = &last};
    const auto add_kernel = [&](const char* name) {
      const CUDA_KERNEL_NODE_PARAMS kernel{module_.Function(name), 1, 1, 1, 1, 1, 1};
      auto* after = static_cast<CUgraphNode>(last);
      CUgraphNode node = nullptr;
      Check(cuGraphAddKernelNode(&node, graph, &after, 1, &kernel));
      last = node;
    };
    GPUREC_GRAPH_ZONE_BEGIN(list.get(), kCoarse, "graph", &place, &last);
    place.after_count = 1;
    add_kernel("busy");
    GPUREC_GRAPH_ZONE_BEGIN(list.get(), kCoarse, "round", &place, &last);
    add_kernel("tick");
    GPUREC_GRAPH_ZONE_END(list.get(), &place, &last);
    GPUREC_GRAPH_ZONE_END(list.get(), &place, &last);
    Replay(list, graph);
  }

 private:
  static CUgraph NewGraph() {
    CUgraph graph = nullptr;
    Check(cuGraphCreate(&graph, 0));
    return graph;
  }

  static CUgraphExec Instantiate(CUgraph graph) {
    CUgraphExec exec = nullptr;
    Check(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
  }

  void BeginCapture() { Check(cuStreamBeginCapture(native_, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

  CUgraph EndCapture() {
    CUgraph graph = nullptr;
    Check(cuStreamEndCapture(native_, &graph));
    return graph;
  }

  void Launch(const char* name) {
    Check(cuLaunchKernel(module_.Function(name), 1, 1, 1, 1, 1, 1, 0, native_, nullptr, nullptr));
  }

  void Replay(const gpurec::List& list, CUgraph graph) {
    CUgraphExec exec = Instantiate(graph);
    for (int done = 0; done < kRepeats; ++done) {
      Require(gpurec_list_prepare(list.get(), exec));
      Check(cuGraphLaunch(exec, native_));
      Require(gpurec_list_submit(list.get()));
    }
    Require(gpurec_stream_collect(stream_.get(), GPUREC_WAIT));
  }

  CudaModule module_;
  CUstream native_ = nullptr;
  gpurec_device device_{};
  gpurec::Stream stream_;
};

}  // namespace
}  // namespace workload

int main(int /*argc*/, char** argv) try {
  using workload::Scenes;
  if (std::string_view(argv[1]) == "numbered") return Scenes().Numbered(argv[2]), 0;
  const std::map<std::string, void (Scenes::*)()> scenes{{"conformance", &Scenes::Conformance},
                                                         {"refused", &Scenes::Refused},
                                                         {"busy", &Scenes::Busy},
                                                         {"captured", &Scenes::Captured},
                                                         {"built", &Scenes::Built}};
  (Scenes().*scenes.at(argv[1]))();
} catch (const std::exception& error) {
  std::cerr << "workload: " << error.what() << '\n';
  return 99;
}
