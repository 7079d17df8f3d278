#pragma once

#include "import/capture.h"
#include "import/reader.h"

// Each of these reads one kind of file into `capture`, and sets its format. They throw NotATrace if
// it is some other file of that kind, and Error if it is a trace that cannot be read.
namespace gpurec::imports {

// Chrome's trace events, with or without Kineto's meanings, or rocprofv3's results.
void ReadJson(Reader& content, Capture& capture);

}  // namespace gpurec::imports
