// A kernel that waits for one load after another, and beside it one that only computes.

#include <cstdio>
#include <vector>

constexpr unsigned kLinks = 1 << 25;

__global__ void chase(const unsigned* next, float* out) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned at = thread * 4099 % kLinks;
  float sum = 0;
#pragma unroll 1
  for (int step = 0; step < 200; ++step) {
    sum = sum * 0.5f + sqrtf(step + sum);
    at = next[at] * 33 % kLinks;  // The planted load.
  }
  out[thread] = sum + at;
}

__global__ void compute(float* out) {
  float sum = threadIdx.x;
  for (int step = 0; step < 20000; ++step) sum = sum * 0.999f + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

int main() {
  std::vector<unsigned> links(kLinks);
  for (unsigned index = 0; index < kLinks; ++index) links[index] = index * 2654435761U + 12345;
  unsigned* next = nullptr;
  float* out = nullptr;
  cudaMalloc(&next, kLinks * sizeof(unsigned));
  cudaMalloc(&out, 264 * 128 * sizeof(float));
  cudaMemcpy(next, links.data(), kLinks * sizeof(unsigned), cudaMemcpyHostToDevice);
  for (int round = 0; round < 6000; ++round) {
    compute<<<264, 128>>>(out);
    chase<<<264, 128>>>(next, out);
  }
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
