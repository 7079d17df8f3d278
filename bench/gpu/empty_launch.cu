// Launches empty kernels from C++, so that Python's own time is no part of the figure.

__global__ void empty() {}

extern "C" int launch_empty(int count) {
  for (int done = 0; done < count; ++done) empty<<<1, 1>>>();
  return cudaDeviceSynchronize();
}
