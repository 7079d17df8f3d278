#pragma once

#include <hip/hip_runtime_api.h>

#include <array>
#include <stdexcept>
#include <string>

// The handles of the kernels in hip_kernels.hip.
extern "C" const char tick, tock, spin, nap, mix, deep, deeper, huge;

namespace workload {

inline void Check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorName(status));
}

inline hipStream_t NewStream() {
  hipStream_t stream = nullptr;
  Check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

template <class... Arguments>
void Launch(const char& kernel, dim3 grid, dim3 block, hipStream_t stream, Arguments... arguments) {
  std::array<void*, sizeof...(arguments)> pointers{static_cast<void*>(&arguments)...};
  Check(hipLaunchKernel(&kernel, grid, block, pointers.data(), 0, stream));
}

inline hipGraphExec_t Instantiate(hipGraph_t graph) {
  hipGraphExec_t runnable = nullptr;
  Check(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  return runnable;
}

// A graph of all that `enqueue` gives the stream.
template <class Enqueue>
hipGraphExec_t Capture(hipStream_t stream, Enqueue enqueue) {
  hipGraph_t graph = nullptr;
  Check(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  enqueue();
  Check(hipStreamEndCapture(stream, &graph));
  return Instantiate(graph);
}

}  // namespace workload
