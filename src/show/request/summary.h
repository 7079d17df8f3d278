#pragma once

#include <string>

#include "show/request/input.h"
#include "show/text/summary.h"

namespace gpurec::report {

// The flags of `gpurec summary`.
struct SummaryRequest {
  bool json = false;
  TextLimits limits;
  std::string by;
  bool libraries = false;
  bool shapes = false;
  bool idle = false;
  bool critical = false;
};

// Reads the traces, and returns all that the verb prints. Throws Error.
std::string Summarize(const Input& input, SummaryRequest request);

}  // namespace gpurec::report
