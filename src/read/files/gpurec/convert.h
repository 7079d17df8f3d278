#pragma once

#include "base/file.h"
#include "read/files/capture/imported.h"

namespace gpurec::files {

// Writes `imported` to an empty file, with the segments and checkpoints of a recording. Throws
// SystemError.
void Convert(const imports::Imported& imported, const File& file);

}  // namespace gpurec::files
