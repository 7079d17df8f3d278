#pragma once

#include "record/recorder/loaded.h"

// Kineto is the library behind torch.profiler, and is linked into PyTorch.
// Threads: any. The first two take the loader's lock, and may throw std::bad_alloc.
namespace gpurec::cuda {

// Nothing unless the program has loaded a PyTorch that uses CUPTI.
std::optional<recorder::LoadedObject> FindKineto();

// For an engine that leaves CUPTI to it. One thread at a time, and cheap to repeat.
void WatchTorchProfiler();

// Whether it is collecting kernels, as far as that has seen.
bool IsTorchProfiling();

}  // namespace gpurec::cuda
