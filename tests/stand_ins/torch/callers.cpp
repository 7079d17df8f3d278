// A stand-in for libtorch_python.so and for libc10_cuda.so, whose calls the recorder redirects.

#include <cuda.h>

#include <stdexcept>
#include <string_view>

#include "stand_ins/torch/torch.h"

namespace {

constexpr c10::Device kGpu{1, 0};

struct Kernel {
  CUfunction function;
  CUstream stream;
};

void Launch(void* argument) {
  const auto* kernel = static_cast<const Kernel*>(argument);
  cuLaunchKernel(kernel->function, 1, 1, 1, 1, 1, 1, 0, kernel->stream, nullptr, nullptr);
}

}  // namespace

// Returns how many gradients there are, or -1 if the engine threw.
extern "C" int Backward(CUfunction function, CUstream stream, size_t kernels) {
  Kernel kernel{function, stream};
  const std::vector<torch::autograd::Edge> roots(kernels, {Launch, &kernel});
  try {
    return static_cast<int>(
        torch::autograd::Engine()
            .execute(roots, true, 0.5, torch::autograd::kOptions, false, true, roots, -7)
            .size());
  } catch (const std::runtime_error&) {
    return -1;
  }
}

extern "C" void ReportTensor(void* address, int64_t change) {
  c10::reportMemoryUsageToProfiler(address, change, 0, 0, kGpu);
}
extern "C" void ReportNoRoom(int64_t bytes) { c10::reportOutOfMemoryToProfiler(bytes, 0, 0, kGpu); }

// Returns whether the error arrived as it was thrown.
extern "C" bool Refuse(const char* message) {
  try {
    throw c10::OutOfMemoryError(message);
  } catch (const c10::OutOfMemoryError& error) {
    return std::string_view(error.what()) == message;
  }
}
