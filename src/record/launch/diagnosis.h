#pragma once

#include <string>
#include <vector>

#include "record/sources/interface/setup.h"

namespace gpurec::launch {

struct Check : sources::Verdict {
  std::string topic;
};

// Finds out what can be traced here by starting each source under a real recording, in a process of
// its own.
std::vector<Check> Diagnose();

}  // namespace gpurec::launch
