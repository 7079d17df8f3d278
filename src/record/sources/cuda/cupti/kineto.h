#pragma once

#include "record/sources/cuda/cupti/sharing.h"

// Kineto is the library behind torch.profiler, and is linked into PyTorch.
// Threads: any. These take the loader's lock, and may throw std::bad_alloc.
namespace gpurec::cuda {

// Whether the program has loaded a PyTorch that uses CUPTI.
bool HasKineto();

// Sends its calls to CUPTI through `sharing`, if it is loaded. Cheap to repeat. False if it uses
// another copy of CUPTI, and so cannot be served.
bool ServeKineto(const Sharing& sharing);

// Up to PyTorch 2.14 it subscribes to CUPTI for good. If it did so before it was served, this has
// it subscribe again, through `sharing`.
void MoveKinetosSubscription(Sharing& sharing);

}  // namespace gpurec::cuda
