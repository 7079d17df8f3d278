#pragma once

#include "read/files/capture/capture.h"
#include "read/files/capture/imported.h"

namespace gpurec::imports {

// Writes what `capture` holds as the events of a trace, in order of time, and uses it up.
// `progress` is told what share is done.
Imported Transcribe(Capture& capture, std::shared_ptr<SpillFile> payloads,
                    const std::function<void(double)>& progress);

}  // namespace gpurec::imports
