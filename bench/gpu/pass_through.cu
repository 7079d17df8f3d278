// What the hooks add to a launch while nothing is recorded. Run it under gpurec run --paused
// --overhead 1%. It takes turns between the driver's own entry point and the one that a program
// gets.

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <chrono>
#include <cstdio>

__global__ void empty() {}

int main() {
  constexpr int kPairs = 400;
  constexpr int kLaunches = 500;
  using Launch = decltype(&cuLaunchKernel);
  const auto plain_dlsym =
      reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym"));
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const Launch ways[] = {reinterpret_cast<Launch>(dlsym(driver, "cuLaunchKernel")),
                         reinterpret_cast<Launch>(plain_dlsym(driver, "cuLaunchKernel"))};
  CUfunction kernel = nullptr;
  if (ways[0] == ways[1] ||
      cudaGetFuncBySymbol(&kernel, reinterpret_cast<void*>(empty)) != cudaSuccess)
    return 1;
  for (int pair = -10; pair < kPairs; ++pair) {
    double seconds[2];
    for (const int way : {pair & 1, ~pair & 1}) {
      const auto start = std::chrono::steady_clock::now();
      for (int done = 0; done < kLaunches; ++done)
        ways[way](kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
      seconds[way] =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
          kLaunches;
      if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    }
    if (pair >= 0) std::printf("%g %g\n", seconds[0], seconds[1]);
  }
}
