#pragma once

#include <string_view>

#include "read/files/capture/dictionary.h"
#include "read/files/capture/record.h"

// What the name of a GPU operation tells, in any profiler's spelling.
namespace gpurec::imports {

// For files that give all work one category: "MemcpyHostToDevice", "MemcpyH2D" and
// "CopyDeviceToHost" are copies, and "MemcpyKernel" is not.
event::OpKind KindOfWork(std::string_view name);

// Whether it is the driver that moves pages of unified memory.
bool IsMigration(std::string_view name);

// The first kind of memory that `words` name.
event::Memory MemoryNamed(std::string_view words);

// Sets a copy's source and destination from "Memcpy HtoD (Pageable -> Device)", "CopyHostToDevice"
// or "MEMORY_COPY_HOST_TO_DEVICE".
void ReadDirection(std::string_view name, Record& copy);

// ReadDirection from the copy's own name. A migration becomes as we record them, with no launch and
// no stream.
void DescribeCopy(Dictionary& dictionary, Record& copy);

}  // namespace gpurec::imports
