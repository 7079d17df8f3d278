#pragma once

#include "record/recorder/loaded.h"

namespace gpurec::recorder {

// From now on, tells a thread's Origins while it waits for a backward pass. If it cannot, there is
// a note. Throws std::bad_alloc.
void FollowTorchEngine(const LoadedObject& bindings);

}  // namespace gpurec::recorder
