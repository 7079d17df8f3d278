#pragma once

#include "show/text/counters.h"

namespace gpurec::report {

// What `counters --json` prints.
std::string CountersJson(std::span<const analysis::Profile> profiles,
                         std::span<const std::string> notes, const CountersStyle& style);

}  // namespace gpurec::report
