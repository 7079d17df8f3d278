#pragma once

#include "base/file.h"

namespace gpurec::files {

// Copies a trace into an empty file, without what tells of its owner: docs/operators.md has the
// list. Damaged chunks and events that this build does not know are left out. Throws Error.
void Strip(const File& trace, const File& to);

}  // namespace gpurec::files
