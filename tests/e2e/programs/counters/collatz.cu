// One kernel, named by KERNEL, so that this file can be several translation units. With LAUNCHER it
// also has a function that runs the kernel through the runtime.

#include "collatz.h"

extern "C" __global__ void KERNEL(int* steps) {
  const unsigned thread =
      __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
  steps[thread] = Steps(thread + 1);
}

#ifdef LAUNCHER
// Whether the GPU and the CPU agree.
extern "C" bool LAUNCHER(int threads) {
  int* steps = nullptr;
  if (cudaMallocManaged(&steps, threads * sizeof(int)) != cudaSuccess) return false;
  KERNEL<<<1, threads>>>(steps);
  bool same = cudaDeviceSynchronize() == cudaSuccess;
  for (int thread = 0; thread < threads; ++thread) same &= steps[thread] == Steps(thread + 1);
  return same;
}

extern "C" bool Reset() __attribute__((weak));
extern "C" bool Reset() { return cudaDeviceReset() == cudaSuccess; }
#endif
