#pragma once

#include <cstdint>

namespace gpurec::imports {

// A time as the file has it, in nanoseconds.
using Stamp = int64_t;

// The end of what never ended, and any time that is missing or makes no sense.
constexpr Stamp kNever = INT64_MAX;

}  // namespace gpurec::imports
