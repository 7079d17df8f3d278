#pragma once

#include "record/sources/interface/entry.h"

// The functions and lines of native frames.
namespace gpurec::symbols {

std::unique_ptr<sources::Source> InCollector(const sources::CollectorSide& side);

constexpr sources::Entry kEntry{.in_collector = InCollector};

}  // namespace gpurec::symbols
