#pragma once

#include <string_view>

#include "read/files/capture/record.h"

namespace gpurec::imports {

// Sets what a copy's name tells of its source and destination, in any profiler's spelling:
// "Memcpy HtoD (Pageable -> Device)", "CopyHostToDevice" or "MEMORY_COPY_HOST_TO_DEVICE".
void ReadDirection(std::string_view name, Record& copy);

}  // namespace gpurec::imports
