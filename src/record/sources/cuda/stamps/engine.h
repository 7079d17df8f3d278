#pragma once

#include "record/recorder/recorder.h"

namespace gpurec::cuda::stamps {

// Records CUDA under the run's budget from now on. For the driver's first call to us, before the
// program has a context. If that cannot be, it says why and what CUPTI costs, and returns false.
bool Start(recorder::Recorder& recorder);

}  // namespace gpurec::cuda::stamps
