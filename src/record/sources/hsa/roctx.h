#pragma once

#include "record/recorder/recorder.h"

namespace gpurec::hsa {

// Has libroctx64 tell us of its ranges and marks from now on, if the program has loaded it. Cheap
// once it has succeeded, and due whenever that library may have come.
// Threads: any.
void ListenToRoctx(recorder::Recorder& recorder) noexcept;

}  // namespace gpurec::hsa
