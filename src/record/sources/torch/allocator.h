#pragma once

#include "record/recorder/loaded.h"

namespace gpurec::recorder {

// From now on, records the requests that PyTorch's GPU allocators refuse and, if wanted, the
// tensors of its caching allocator. What cannot be followed gets a note. Throws std::bad_alloc.
void FollowTorchAllocator(const LoadedObject& allocator);

}  // namespace gpurec::recorder
