#pragma once

#include "record/recorder/loaded.h"

namespace gpurec::recorder {

// Makes a zone of each of PyTorch's operators from now on, with its input shapes, and of each
// record_function. A release that fails our checks of its layout gets a note.
// Throws std::bad_alloc.
void FollowTorchOperators(const LoadedObject& bindings);

}  // namespace gpurec::recorder
