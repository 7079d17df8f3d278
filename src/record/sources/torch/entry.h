#pragma once

#include "record/sources/interface/entry.h"

// PyTorch's backward passes, its caching allocator and, if wanted, its operators.
namespace gpurec::torch {

sources::Source& InProgram();

constexpr sources::Entry kEntry{.in_program = InProgram};

}  // namespace gpurec::torch
