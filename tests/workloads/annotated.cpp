// A CUDA program with ranges of every kind, and lines to find. Its one argument says which part
// runs. Tests find a line by the word after its @.

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <thread>

#include "workloads/cuda_module.h"

namespace {

using workload::Check;

CUstream stream = nullptr;
CUfunction tick = nullptr;
CUfunction fault = nullptr;

[[gnu::always_inline]] inline void Launch() {
  Check(cuLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));  // @launch
}

nvtxEventAttributes_t Saying(const char* text) {
  return {.version = NVTX_VERSION,
          .size = sizeof(nvtxEventAttributes_t),
          .messageType = NVTX_MESSAGE_TYPE_ASCII,
          .message = {.ascii = text}};
}

void Nested() {
  for (int step = 0; step < 100; ++step) {
    nvtxRangePushA("step");
    nvtxMarkA("begun");
    for (int layer = 0; layer < 3; ++layer) {
      const int depth = nvtxRangePushW(L"läyer");
      Launch();
      if (depth != 1 || nvtxRangePop() != 1) throw std::runtime_error("wrong depth");
    }
    Launch();
    nvtxRangePop();
  }
}

// The library's range begins inside the program's, and outlives it.
void Domains() {
  nvtxDomainHandle_t library = nvtxDomainCreateA("library");
  nvtxEventAttributes_t registered = Saying(nullptr);
  registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  registered.message.registered = nvtxDomainRegisterStringA(library, "registered");
  const nvtxEventAttributes_t own = Saying("own");
  nvtxRangePushEx(&own);
  nvtxDomainRangePushEx(library, &registered);
  Launch();
  nvtxRangePop();
  Launch();
  nvtxDomainRangePop(nvtxDomainCreateW(L"library"));
  Launch();
}

void Threads() {
  nvtxNameOsThreadA(static_cast<uint32_t>(gettid()), "main thread");
  nvtxNameCuStreamA(stream, "main stream");
  const nvtxRangeId_t range = nvtxRangeStartA("request");
  Launch();
  std::thread([&] { nvtxRangeEnd(range); }).join();
  Launch();
  nvtxRangeStartA("never ended");
}

void Unbalanced() {
  nvtxRangePop();
  nvtxRangeEnd(12345);
  nvtxRangePushA("outer");
  for (int depth = 0; depth < 200; ++depth) nvtxRangePushA(nullptr);
  for (int depth = 0; depth < 200; ++depth) nvtxRangePop();
  Launch();
}

void Flood() {
  for (int request = 0; request < 70'000; ++request) {
    nvtxRangePushA(std::to_string(request).c_str());
    nvtxRangePop();
  }
  nvtxRangePushA("late");
  Launch();
  nvtxRangePop();
}

[[gnu::noinline]] void Native() {
  Launch();  // @native
  asm volatile("");
}

// Once the fault is known, later launches fail too.
void Fault() {
  for (int launch = 1; launch < 37; ++launch) Launch();
  cuLaunchKernel(fault, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);  // @fault
  for (int launch = 38; launch <= 50; ++launch) Launch();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> parts{
      {"nested", Nested}, {"domains", Domains}, {"threads", Threads}, {"unbalanced", Unbalanced},
      {"flood", Flood},   {"native", Native},   {"fault", Fault}};
  nvtxMarkA("before CUDA");
  const workload::CudaModule module;
  tick = module.Function("tick");
  fault = module.Function("fault");
  Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  parts.at(argv[argc - 1])();  // @main
  Check(cuStreamSynchronize(stream));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
