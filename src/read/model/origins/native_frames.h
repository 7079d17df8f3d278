#pragma once

#include "read/model/rows.h"

// Tells the user's native code from what compilers and vendors put round it.
namespace gpurec::model {

// `binary` is the program or library that holds the frame, or null.
bool IsOwnNativeFrame(const Site& frame, const Name* binary);

// nvcc makes a host function with each kernel's name and lines, which calls a stub to launch it.
// The line that the user looks for is in that function's caller.
bool IsStubOf(const Site& frame, const Site& caller);

}  // namespace gpurec::model
