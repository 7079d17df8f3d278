#pragma once

#include <span>
#include <string_view>

#include "record/sources/torch/record_function.h"

namespace gpurec::torch {

// Finds where this release keeps an operator's inputs, and checks that we read them as it does.
// BlankOperation must be prepared.
bool LearnShapes(const LoadedObject& bindings);

// The shapes of the inputs, as PyTorch's profiler prints them: [[8, 512], [], [512]]. Empty if
// there are none, if one is not known, or if they do not fit in `room`. It runs none of the
// program's code. Only in an operator's start callback, once they have been learnt.
std::string_view SpellShapes(const Operation& operation, std::span<char> room);

// For an operator that has shapes: its inputs as event::Site has them. Empty if they do not fit.
std::string_view SpellArguments(const Operation& operation, std::string_view name,
                                std::span<char> room);

}  // namespace gpurec::torch
