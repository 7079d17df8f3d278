#pragma once

#include <string_view>

#include "base/file.h"
#include "counters/runtime.h"

// Looks into the ELF file of a code object or a cubin. What is not there, or is damaged, is empty.
// This runs in the traced program, which may have a libelf of its own.
namespace gpurec::counters {

// Null if it was built without -fcoverage-mapping.
std::shared_ptr<const Coverage> ReadCoverage(ByteView image);

// The symbols that it defines and whose names begin with `prefix`.
std::vector<std::string> DefinedSymbols(ByteView image, std::string_view prefix);

}  // namespace gpurec::counters
