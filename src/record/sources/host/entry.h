#pragma once

#include "record/sources/interface/entry.h"

// Samples of the threads that launch work, for when they do not.
namespace gpurec::host {

sources::Source& InProgram();

constexpr sources::Entry kEntry{.in_program = InProgram};

}  // namespace gpurec::host
