#pragma once

#include "record/sources/interface/setup.h"

namespace gpurec::sources {

// The variables that put libgpurec_<library>.so, from beside `backend`, last among the preloads.
// None if it was not built, or if its path cannot stand in that list.
Variables Preload(const std::string& backend, const char* library);

// Adds one source's offer to the others'. Where two have added to one list, it gets the items of
// both.
void Accept(Variables offer, Variables& all);

}  // namespace gpurec::sources
