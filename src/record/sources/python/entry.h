#pragma once

#include "record/sources/interface/entry.h"

// CPython's frames, for the stacks of launches.
namespace gpurec::python {

sources::Source& InProgram();

constexpr sources::Entry kEntry{.in_program = InProgram};

}  // namespace gpurec::python
