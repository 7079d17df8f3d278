#pragma once

#include "record/sources/interface/entry.h"

// What the process has used, by the kernel's count, whenever the recording changes course.
namespace gpurec::usage {

extern const sources::Setup setup;
sources::Source& InProgram();

constexpr sources::Entry kEntry{.setup = &setup, .in_program = InProgram};

}  // namespace gpurec::usage
