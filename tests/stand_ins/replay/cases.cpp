// The programs whose tapes are kept. test_replay.py asserts what follows from them.

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <thread>

#include "stand_ins/replay/capture.h"
#include "workloads/cuda_module.h"

extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();

namespace replay {
namespace {

using workload::Check;

const workload::CudaModule& Module() {
  static const workload::CudaModule module;
  return module;
}

void Sleep(int ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); }

// Long enough for the backend to flush and then to peek, when the tape is played.
void FlushAndRest() {
  Flush();
  Sleep(120);
}

void In(const char* range, const auto& body) {
  nvtxRangePushA(range);
  body();
  nvtxRangePop();
}

CUstream NewStream() {
  CUstream stream = nullptr;
  Check(cuCtxSetCurrent(Module().context));
  Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

void Launch(CUstream stream, const char* kernel, int times = 1, unsigned blocks = 2) {
  CUfunction function = Module().Function(kernel);
  for (int done = 0; done < times; ++done) {
    Check(cuLaunchKernel(function, blocks, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
  }
}

// Takes some milliseconds, in which the host gets ahead.
void Hold(CUstream stream) { Launch(stream, "busy", 1, 400'000); }

void Follow(CUstream waiter, CUstream leader) {
  CUevent event = nullptr;
  Check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  Check(cuEventRecord(event, leader));
  Check(cuStreamWaitEvent(waiter, event, 0));
}

CUgraph Capture(CUstream stream, const char* range, const auto& body) {
  CUgraph graph = nullptr;
  Check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  In(range, body);
  Check(cuStreamEndCapture(stream, &graph));
  return graph;
}

CUgraphExec Instantiate(CUgraph graph) {
  CUgraphExec exec = nullptr;
  In("instantiate", [&] { Check(cuGraphInstantiateWithFlags(&exec, graph, 0)); });
  return exec;
}

void Threads() {
  std::vector<std::jthread> threads;
  for (const int times : {3, 4, 5}) {
    threads.emplace_back([times] {
      CUstream stream = times == 5 ? CU_STREAM_PER_THREAD : NewStream();
      Check(cuCtxSetCurrent(Module().context));
      In("worker", [&] { Launch(stream, "busy", times); });
      Check(cuStreamSynchronize(stream));
      Sleep(20);  // So that all three are alive at once.
    });
  }
  threads.clear();
  FlushAndRest();

  CUstream stream = NewStream();
  CUdeviceptr plain = 0;
  CUdeviceptr pooled = 0;
  void* pinned = nullptr;
  std::array<char, 1024> pageable{};
  Check(cuMemAlloc(&plain, 4096));
  Check(cuMemAllocHost(&pinned, 2048));
  Check(cuMemAllocAsync(&pooled, 8192, stream));
  Check(cuMemsetD8Async(pooled, 1, 8192, stream));
  Check(cuMemcpyHtoDAsync(plain, pinned, 2048, stream));
  Check(cuMemcpyDtoDAsync(pooled, plain, 4096, stream));
  Check(cuMemFreeAsync(pooled, stream));
  Follow(nullptr, stream);
  const CUlaunchConfig config{7, 1, 1, 64, 1, 1};
  Check(cuLaunchKernelEx(&config, Module().Function("tock"), nullptr, nullptr));
  Check(cuMemcpyDtoH(pageable.data(), plain, pageable.size()));
  // These two fail.
  cuLaunchKernel(Module().Function("tick"), 1, 1, 1, 100'000, 1, 1, 0, stream, nullptr, nullptr);
  cuMemAlloc(&pooled, size_t{1} << 40);
  Check(cuCtxSynchronize());
  Check(cuMemFree(plain));
  Check(cuMemFreeHost(pinned));
  Check(cuStreamDestroy(stream));
}

void Graphs() {
  CUstream stream = NewStream();
  CUstream side = NewStream();
  CUdeviceptr memory = 0;
  Check(cuMemAlloc(&memory, 256));
  const auto replay = [&](const char* range, CUgraphExec exec) {
    In(range, [&] { Check(cuGraphLaunch(exec, stream)); });
    Check(cuStreamSynchronize(stream));
  };
  const auto chain = [&] {
    In("first", [&] { Launch(stream, "tick"); });
    In("second", [&] { Check(cuMemsetD8Async(memory, 0, 256, stream)); });
    In("third", [&] { Launch(stream, "tock"); });
  };
  CUgraph original = Capture(stream, "capture", chain);
  CUgraphExec exec = Instantiate(original);
  replay("original", exec);
  replay("original", exec);

  CUgraph clone = nullptr;
  In("copy", [&] { Check(cuGraphClone(&clone, original)); });
  replay("clone", Instantiate(clone));

  const auto nest = [&](CUgraph child, const char* range) {
    CUgraph parent = nullptr;
    CUgraphNode first = nullptr;
    CUgraphNode last = nullptr;
    const CUDA_KERNEL_NODE_PARAMS kernel{Module().Function("busy"), 1, 1, 1, 32, 1, 1};
    Check(cuGraphCreate(&parent, 0));
    In("copy", [&] { Check(cuGraphAddChildGraphNode(&first, parent, nullptr, 0, child)); });
    In(range, [&] { Check(cuGraphAddKernelNode(&last, parent, &first, 1, &kernel)); });
    return parent;
  };
  CUgraph parent = nest(original, "in_parent");
  Check(cuGraphDestroy(original));
  replay("parent", Instantiate(parent));
  CUgraph grandparent = nest(parent, "in_grandparent");
  CUgraphExec nested = Instantiate(grandparent);
  Check(cuGraphDestroy(grandparent));
  replay("grandparent", nested);
  Check(cuGraphExecDestroy(nested));
  FlushAndRest();

  CUgraphExecUpdateResultInfo info{};
  Check(cuGraphExecUpdate(exec, Capture(stream, "recapture", chain), &info));
  replay("updated", exec);

  replay("forked", Instantiate(Capture(stream, "capture", [&] {
           Follow(side, stream);
           In("left", [&] { Launch(stream, "busy"); });
           In("right", [&] { Launch(side, "tick"); });
           Follow(stream, side);
           In("joined", [&] { Check(cuMemcpyDtoDAsync(memory, memory + 128, 128, stream)); });
         })));

  // The driver replaces some copies with nodes of its own.
  void* pinned = nullptr;
  Check(cuMemAllocHost(&pinned, 128));
  CUgraph copies = Capture(stream, "capture", [&] {
    In("in", [&] { Check(cuMemcpyHtoDAsync(memory, pinned, 128, stream)); });
    In("across", [&] { Check(cuMemcpyDtoDAsync(memory + 128, memory, 128, stream)); });
    In("between", [&] { Launch(stream, "tick"); });
    In("out", [&] { Check(cuMemcpyDtoHAsync(pinned, memory + 128, 128, stream)); });
  });
  replay("copies", Instantiate(copies));
  replay("child_copies", Instantiate(nest(copies, "in_parent")));
}

// Every timed kernel is "busy", so its true time is known.
void Pauses() {
  CUstream stream = NewStream();
  Launch(stream, "tock", 2);
  CUgraphExec early = Instantiate(Capture(stream, "capture", [&] { Launch(stream, "busy", 2); }));
  Check(cuGraphLaunch(early, stream));
  Check(cuProfilerStart());
  Launch(stream, "busy", 3);
  CUgraphExec exec = Instantiate(Capture(stream, "capture", [&] { Launch(stream, "busy", 2); }));
  const auto replay = [&](const char* range, int times, bool wait = true) {
    for (int done = 0; done < times; ++done) {
      In(range, [&] { Check(cuGraphLaunch(exec, stream)); });
      if (!wait) continue;
      Check(cuStreamSynchronize(stream));
      Sleep(5);
    }
  };
  replay("not_flushed", 3);
  Check(cuProfilerStop());
  Launch(stream, "tock", 2);
  replay("paused", 3);
  FlushAndRest();

  Check(cuProfilerStart());
  Launch(stream, "busy", 3);
  In("made_while_off", [&] { Check(cuGraphLaunch(early, stream)); });
  replay("flushed", 3);
  FlushAndRest();
  Check(cuProfilerStop());
  replay("paused", 3);
  FlushAndRest();

  Check(cuProfilerStart());
  Hold(stream);
  replay("in_flight", 3, false);
  Check(cuProfilerStop());
  replay("paused", 3);
  Check(cuProfilerStart());
  replay("last", 3);
}

void Fault() {
  CUstream stream = NewStream();
  Module().Function("fault");
  Launch(stream, "tick", 3);
  Check(cuStreamSynchronize(stream));
  FlushAndRest();
  Hold(stream);
  Launch(stream, "busy", 2);
  In("culprit", [&] { Launch(stream, "fault"); });
  cuLaunchKernel(Module().Function("tock"), 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr);
  cuStreamSynchronize(stream);
  cuStreamQuery(stream);
}

// One stream is stuck, and another goes on.
void Hang() {
  CUstream stuck = NewStream();
  CUstream healthy = NewStream();
  Launch(stuck, "tick", 3);
  In("culprit", [&] { Launch(stuck, "spin"); });
  Launch(stuck, "tock", 2);
  Launch(healthy, "busy", 2);
  Check(cuStreamSynchronize(healthy));
  std::thread([stuck] {
    Check(cuCtxSetCurrent(Module().context));
    cuStreamSynchronize(stuck);
  }).detach();
  Sleep(20);
  FlushAndRest();
}

template <class... Arguments>
void CallNccl(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  if (reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...) != 0) {
    throw std::runtime_error(std::string(name) + " failed; set NCCL_DEBUG=WARN for the cause");
  }
}

void Nccl() {
  constexpr int kFloat = 7;
  constexpr int kSum = 0;
  constexpr int kAverage = 4;
  constexpr size_t kCount = 256;
  CUstream stream = NewStream();
  CUdeviceptr from = 0;
  Check(cuMemAlloc(&from, 8 * kCount));
  const CUdeviceptr to = from + (4 * kCount);
  std::array<char, 128> id{};
  void* ranks = nullptr;
  CallNccl("ncclGetUniqueId", &id);
  CallNccl("ncclCommInitRankConfig", &ranks, 1, id, 0, nullptr);
  In("step", [&] {
    CallNccl("ncclAllReduce", from, to, kCount, kFloat, kSum, ranks, stream);
    CallNccl("ncclAllReduce", from, to, kCount, kFloat, kAverage, ranks, stream);
    CallNccl("ncclBroadcast", from, to, kCount, kFloat, 0, ranks, stream);
  });
  Check(cuStreamSynchronize(stream));
  CallNccl("ncclCommDestroy", ranks);
}

}  // namespace
}  // namespace replay

int main(int /*count*/, char** words) {  // NOLINT(bugprone-exception-escape)
  using namespace replay;
  const std::map<std::string, void (*)()> cases{{"threads", Threads}, {"graphs", Graphs},
                                                {"pauses", Pauses},   {"fault", Fault},
                                                {"hang", Hang},       {"nccl", Nccl}};
  Module();
  cases.at(words[1])();
  Flush();
  Flush(true);
  std::_Exit(0);  // Which also ends a kernel that spins.
}
