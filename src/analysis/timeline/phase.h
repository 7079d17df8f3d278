#pragma once

#include "read/model/rows.h"

namespace gpurec::analysis {

// The part of a training step that some work belongs to, as far as its origin or its name tells.
enum class Phase : uint8_t { kUnknown, kBackward, kOptimizer };

// Each may be null.
Phase PhaseOf(const model::Name* name, const model::Path* stack, const model::Path* zones);

// Whether a frame's file or a zone's name in this path has one of these in it, in any case.
bool Mentions(const model::Path* path, std::initializer_list<std::string_view> words);

}  // namespace gpurec::analysis
