#pragma once

#include "read/model/rows.h"

namespace gpurec::analysis {

using model::Phase;

// As far as the work's origin or its name tells. `name` may be null.
Phase PhaseOf(const model::Name* name, const model::Origin& origin);

// Whether a frame's file or a zone's name in this path has one of these in it, in any case.
bool Mentions(const model::Path* path, std::initializer_list<std::string_view> words);

}  // namespace gpurec::analysis
