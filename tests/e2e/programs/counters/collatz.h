#pragma once

// Without CUDA's headers, which take longer to compile than all the rest.
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#endif

__host__ __device__ inline int Parity(unsigned long n) { return n % 2 != 0 ? 1 : 0; }

#define IS_ODD(n) (Parity(n) == 1 && (n) > 0)

template <class Number>
__host__ __device__ Number Next(Number n) {
  if (IS_ODD(n)) {
    return 3 * n + 1;
  }
  return n / 2;
}

__host__ __device__ inline int Steps(unsigned long n) {
  int steps = 0;
  while (n != 1) {
    if (n > ~0UL / 4) {
      return -1;
    }
    n = Next(n);
    ++steps;
  }
  return steps;
}

__device__ inline int Unused(int n) { return Next(n); }
