// As much of CUDA's runtime as real PyTorch needs to allocate and to launch on the stand-in driver.
// No kernel computes anything. What is not here does nothing: see e2e/real_torch.py.

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace {

constexpr size_t kDeviceBytes = size_t{1} << 30;

CUstream only_stream = nullptr;

// The codes that the stand-in gives have the same numbers in both interfaces.
cudaError_t Status(CUresult result) { return static_cast<cudaError_t>(result); }

// Starts the driver, and makes its context this thread's.
CUfunction Start() {
  static CUcontext context = nullptr;
  static CUfunction kernel = [] {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&only_stream, 0);
    cuModuleLoadData(&module, ".visible .entry tick() { ret; }");
    cuModuleGetFunction(&function, module, "tick");
    return function;
  }();
  cuCtxSetCurrent(context);
  return kernel;
}

cudaError_t Launch() {
  CUfunction kernel = Start();
  return Status(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, only_stream, nullptr, nullptr));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDeviceCount(int* count) {
  Start();
  return Status(cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return Status(cuDriverGetVersion(version)); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  properties->major = 9;
  properties->totalGlobalMem = kDeviceBytes;
  properties->warpSize = 32;
  properties->multiProcessorCount = 1;
  properties->maxThreadsPerBlock = properties->maxThreadsPerMultiProcessor = 1024;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = kDeviceBytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  Start();
  return Status(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(address), bytes));
}

cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t /*stream*/) {
  Start();
  return Status(cuMemAllocAsync(reinterpret_cast<CUdeviceptr*>(address), bytes, only_stream));
}

cudaError_t cudaFree(void* address) {
  return Status(cuMemFree(reinterpret_cast<CUdeviceptr>(address)));
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t /*stream*/) {
  return Status(cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(address), only_stream));
}

cudaError_t cudaLaunchKernel(const void* /*function*/, dim3 /*grid*/, dim3 /*block*/,
                             void** /*arguments*/, size_t /*shared*/, cudaStream_t /*stream*/) {
  return Launch();
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// What nvcc 13 makes of <<<...>>>.
extern "C" cudaError_t LaunchFromStub() __asm__("__cudaLaunchKernel");
cudaError_t LaunchFromStub() { return Launch(); }
