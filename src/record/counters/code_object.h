#pragma once

#include <map>
#include <string_view>

#include "base/file.h"
#include "record/counters/runtime.h"

// Looks into the ELF file of a code object, a cubin or a host's program. What is not there, or is
// damaged, is empty. This runs in the traced program, which may have a libelf of its own.
namespace gpurec::counters {

// Null if it was built without -fcoverage-mapping.
std::shared_ptr<const Coverage> ReadCoverage(ByteView image);

// The symbols that it defines and whose names begin with `prefix`.
std::vector<std::string> DefinedSymbols(ByteView image, std::string_view prefix);

// The same, each with its offset from where the file is loaded.
std::map<std::string, uint64_t> SymbolOffsets(ByteView image, std::string_view prefix);

ByteView SectionNamed(ByteView image, std::string_view name);

}  // namespace gpurec::counters
