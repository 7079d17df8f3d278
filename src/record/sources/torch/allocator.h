#pragma once

#include "record/sources/torch/symbols.h"

namespace gpurec::torch {

// From now on, records the requests that PyTorch's GPU allocators refuse and, if wanted, the
// tensors of its caching allocator. What cannot be followed gets a note. Throws std::bad_alloc.
void FollowAllocator(const LoadedObject& allocator);

}  // namespace gpurec::torch
