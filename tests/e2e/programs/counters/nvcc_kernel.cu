__global__ void collatz(volatile int* steps) {
  int count = 0;
#pragma unroll 1
  for (unsigned n = threadIdx.x + 1; n != 1; n = n % 2 != 0 ? 3 * n + 1 : n / 2) {
    steps[threadIdx.x] = ++count;
  }
}

int main() {
  int* steps = nullptr;
  cudaMalloc(&steps, 64 * sizeof(int));
  collatz<<<1, 64>>>(steps);
  return cudaDeviceSynchronize();
}
