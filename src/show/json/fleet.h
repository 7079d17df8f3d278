#pragma once

#include "show/json/json.h"
#include "show/text/fleet.h"

namespace gpurec::report {

// What `fleet --json` prints.
Json FleetJson(const analysis::Fleet& fleet, std::span<const Unread> unread);

}  // namespace gpurec::report
