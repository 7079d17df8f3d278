#pragma once

#include "record/sources/torch/symbols.h"

namespace gpurec::torch {

// From now on, tells a thread's Origins while it waits for a backward pass. If it cannot, there is
// a note. Throws std::bad_alloc.
void FollowEngine(const LoadedObject& bindings);

}  // namespace gpurec::torch
