// Known work through the runtime API. The argument picks the scene.

#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                     \
  if (const cudaError_t error = (call); error != cudaSuccess) {         \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
    std::exit(99);                                                      \
  }

namespace demo {
template <int kWords>
__global__ void shaped(int* out) {
  __shared__ int words[kWords];
  words[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = words[(threadIdx.x + 1) % kWords];
}
}  // namespace demo

extern "C" __global__ void tick() {}
extern "C" __global__ void tock() {}
extern "C" __global__ void fault(int* nowhere) { *nowhere = 1; }

void Launches(int* device) {
  demo::shaped<64><<<dim3(2, 3, 4), dim3(64, 2, 1), 128>>>(device);
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(tock), 1, 1, nullptr));
  const cudaLaunchConfig_t config{.gridDim = 1, .blockDim = 1};
  CHECK(cudaLaunchKernelEx(&config, tock));
  std::vector<std::thread> threads;
  for (int index = 0; index < 3; ++index) {
    threads.emplace_back([] {
      for (int done = 0; done < 100; ++done) tick<<<1, 1>>>();
      CHECK(cudaStreamSynchronize(nullptr));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void Copies(int* device) {
  constexpr size_t kBytes = 1 << 20;
  std::vector<char> pageable(kBytes), other(kBytes);
  char *pinned, *managed;
  CHECK(cudaMallocHost(&pinned, kBytes));
  CHECK(cudaMallocManaged(&managed, kBytes));
  CHECK(cudaMemcpy(device, pageable.data(), kBytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpyAsync(pinned, device, kBytes, cudaMemcpyDeviceToHost));
  CHECK(cudaMemcpy(device + 1024, device, 1024, cudaMemcpyDeviceToDevice));
  CHECK(cudaMemcpy(managed, device, 2048, cudaMemcpyDefault));
  CHECK(cudaMemcpy2D(device, 256, pinned, 256, 128, 4, cudaMemcpyHostToDevice));
  CHECK(cudaMemset2D(device, 256, 0, 128, 8));
  CHECK(cudaMemsetAsync(device, 0, 3));
  CHECK(cudaMemcpy(device, pinned, 0, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(other.data(), pageable.data(), 64, cudaMemcpyHostToHost));
  CHECK(cudaMemcpy(other.data(), pageable.data(), 32, cudaMemcpyDefault));
  CHECK(cudaMemcpyAsync(pinned, pinned + 4096, 16, cudaMemcpyDefault));
  tick<<<1, 1>>>();
}

void Graphs(int* device) {
  cudaStream_t stream;
  cudaGraph_t inner, outer;
  cudaGraphNode_t child, last;
  cudaGraphExec_t exec;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemsetAsync(device, 0, 4096, stream));
  tick<<<1, 1, 0, stream>>>();
  CHECK(cudaMemcpyAsync(device + 2048, device, 4096, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaStreamEndCapture(stream, &inner));
  CHECK(cudaGraphCreate(&outer, 0));
  CHECK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, inner));
  const cudaKernelNodeParams params{reinterpret_cast<void*>(tock), 1, 1};
  CHECK(cudaGraphAddKernelNode(&last, outer, &child, 1, &params));
  CHECK(cudaGraphInstantiate(&exec, outer));
  for (int done = 0; done < 100; ++done) CHECK(cudaGraphLaunch(exec, stream));
  CHECK(cudaStreamSynchronize(stream));  // Or CUPTI may lose the times of a replay in flight.
  CHECK(cudaGraphNodeSetEnabled(exec, last, 0));
  for (int done = 0; done < 10; ++done) CHECK(cudaGraphLaunch(exec, stream));
}

int main(int, char** argv) {
  const std::string scene = argv[1];
  int* device;
  CHECK(cudaMalloc(&device, 1 << 20));
  if (scene == "launches") Launches(device);
  if (scene == "copies") Copies(device);
  if (scene == "graphs") Graphs(device);
  if (scene == "reset") {
    tick<<<1, 1>>>();
    CHECK(cudaDeviceReset());
    tock<<<1, 1>>>();
  }
  if (scene == "fault") {
    tick<<<1, 1>>>();
    fault<<<1, 1>>>(nullptr);
    return cudaDeviceSynchronize() == cudaErrorIllegalAddress ? 3 : 0;
  }
  CHECK(cudaDeviceSynchronize());
}
