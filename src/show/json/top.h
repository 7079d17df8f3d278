#pragma once

#include "show/text/top.h"

namespace gpurec::report {

// One line.
std::string TopJson(const TopFrame& frame, const model::Catalog& catalog);

}  // namespace gpurec::report
