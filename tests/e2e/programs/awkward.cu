// Work that stamps could spoil. Each case prints a checksum that depends on the order of all of it.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

namespace {

constexpr int kRounds = 2000;

void Check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

}  // namespace

// It reads early and writes late, so two that overlap give another result.
extern "C" __global__ void stir(unsigned* value, unsigned with) {
  const unsigned before = *value;
  for (const long long end = clock64() + 20'000; clock64() < end;) {
  }
  *value = before * 31 + with;
}

extern "C" __global__ void blend(unsigned* values) {
  values[0] = values[0] * 7 + values[1] * 3 + values[2];
}
extern "C" __global__ void decide(cudaGraphConditionalHandle odd, const unsigned* value) {
  cudaGraphSetConditional(odd, *value % 2);
}

extern "C" __global__ void meet(unsigned* arrived, unsigned all) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < all) {
  }
}

namespace {

struct Job {
  Job() {
    Check(cudaMalloc(&values, 3 * sizeof(unsigned)));
    Check(cudaMemset(values, 1, 3 * sizeof(unsigned)));
    Check(cudaStreamCreateWithFlags(&main, cudaStreamNonBlocking));
    Check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    Check(cudaEventCreate(&event));
    Check(cudaDeviceSynchronize());
  }

  void Stir(cudaStream_t stream, int index, unsigned with) const {
    stir<<<1, 1, 0, stream>>>(values + index, with);
  }

  void Tie(cudaStream_t first, cudaStream_t then) const {
    Check(cudaEventRecord(event, first));
    Check(cudaStreamWaitEvent(then, event));
  }

  cudaGraph_t Capture(const std::function<void()>& work) const {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    work();
    Check(cudaStreamEndCapture(main, &graph));
    return graph;
  }

  cudaGraph_t Chain(unsigned with) const {
    return Capture([&] { Stir(main, 0, with), Stir(main, 0, 2); });
  }

  void Replay(
      cudaGraph_t graph,
      const std::function<cudaStream_t(cudaGraphExec_t, unsigned)>& before = nullptr) const {
    cudaGraphExec_t exec = nullptr;
    Check(cudaGraphInstantiate(&exec, graph));
    for (unsigned round = 0; round < kRounds; ++round) {
      Check(cudaGraphLaunch(exec, before ? before(exec, round) : main));
      if (round % 16 == 15) Check(cudaDeviceSynchronize());
    }
    Check(cudaGraphExecDestroy(exec));
  }

  void Print() const {
    unsigned value = 0;
    Check(cudaDeviceSynchronize());
    Check(cudaMemcpy(&value, values, sizeof(value), cudaMemcpyDeviceToHost));
    Check(cudaGetLastError());
    std::printf("%u\n", value);
  }

  unsigned* values = nullptr;
  cudaStream_t main = nullptr;
  cudaStream_t side = nullptr;
  cudaEvent_t event = nullptr;
};

void Branches(Job& job) {
  job.Replay(job.Capture([&] {
    job.Stir(job.main, 0, 1);
    job.Tie(job.main, job.side);
    Check(
        cudaMemcpyAsync(job.values + 2, job.values, sizeof(unsigned), cudaMemcpyDefault, job.side));
    job.Stir(job.side, 2, 5);
    job.Stir(job.main, 1, 3);
    job.Tie(job.side, job.main);
    blend<<<1, 1, 0, job.main>>>(job.values);
    Check(cudaMemsetAsync(job.values + 2, 0, sizeof(unsigned), job.main));
  }));
}

// The first replays have a twin, which the later ones must not run.
void Parameters(Job& job) {
  cudaGraph_t graph = job.Chain(1);
  cudaGraphNode_t node = nullptr;
  size_t one = 1;
  Check(cudaGraphGetRootNodes(graph, &node, &one));
  job.Replay(graph, [&](cudaGraphExec_t exec, unsigned round) {
    void* arguments[] = {&job.values, &round};
    const cudaKernelNodeParams kernel{reinterpret_cast<void*>(stir), 1, 1, 0, arguments};
    if (round >= 10) Check(cudaGraphExecKernelNodeSetParams(exec, node, &kernel));
    return job.main;
  });
}

void Updates(Job& job) {
  job.Replay(job.Chain(1), [&](cudaGraphExec_t exec, unsigned round) {
    cudaGraph_t graph = job.Chain(round);
    cudaGraphExecUpdateResultInfo result{};
    if (round >= 10) Check(cudaGraphExecUpdate(exec, graph, &result));
    Check(cudaGraphDestroy(graph));
    return job.main;
  });
}

// CUDA runs the replays of one graph in order, whatever their streams.
void Streams(Job& job) {
  job.Replay(job.Chain(1),
             [&](cudaGraphExec_t, unsigned round) { return round / 3 % 2 ? job.side : job.main; });
}

void MemoryNodes(Job& job) {
  job.Replay(job.Capture([&] {
    void* spare = nullptr;
    Check(cudaMallocAsync(&spare, 4096, job.main));
    job.Stir(job.main, 0, 1);
    Check(cudaFreeAsync(spare, job.main));
  }));
}

void Conditions(Job& job) {
  cudaGraph_t graph = nullptr;
  Check(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams choice{cudaGraphNodeTypeConditional};
  Check(cudaGraphConditionalHandleCreate(&choice.conditional.handle, graph));
  choice.conditional.type = cudaGraphCondTypeIf;
  choice.conditional.size = 1;
  const auto add = [](cudaGraph_t to, cudaGraphNode_t after, auto* kernel, auto... values) {
    void* arguments[] = {&values...};
    const cudaKernelNodeParams parameters{reinterpret_cast<void*>(kernel), 1, 1, 0, arguments};
    cudaGraphNode_t node = nullptr;
    Check(cudaGraphAddKernelNode(&node, to, &after, after != nullptr, &parameters));
    return node;
  };
  cudaGraphNode_t last = add(graph, add(graph, nullptr, stir, job.values, 1U), decide,
                             choice.conditional.handle, job.values);
  cudaGraphNode_t node = nullptr;
  Check(cudaGraphAddNode(&node, graph, &last, nullptr, 1, &choice));
  add(choice.conditional.phGraph_out[0], nullptr, stir, job.values, 5U);
  job.Replay(graph);
}

// Neither kernel ends before the other has begun, and their name does not give that away.
void Meetings(Job& job) {
  Check(cudaMemset(job.values, 0, sizeof(unsigned)));
  Check(cudaDeviceSynchronize());
  for (unsigned round = 1; round <= kRounds; ++round) {
    for (cudaStream_t stream : {job.main, job.side})
      meet<<<1, 1, 0, stream>>>(job.values, 2 * round);
    Check(cudaDeviceSynchronize());
  }
}

void Resets(Job& job) {
  for (int life = 0; life < 3; ++life) {
    cudaGraphExec_t exec = nullptr;
    Check(cudaGraphInstantiate(&exec, job.Chain(1)));
    Check(cudaGraphLaunch(exec, job.main));
    job.Print();
    Check(cudaDeviceReset());
    job = Job();
    for (unsigned round = 0; round < kRounds; ++round) job.Stir(nullptr, 0, round);
    Check(cudaDeviceSynchronize());
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)(Job&)> cases{
      {"branches", Branches}, {"parameters", Parameters}, {"updates", Updates},
      {"streams", Streams},   {"memory", MemoryNodes},    {"conditions", Conditions},
      {"meetings", Meetings}, {"resets", Resets}};
  Job job;
  cases.at(argv[1])(job);
  job.Print();
}
