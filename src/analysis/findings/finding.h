#pragma once

#include <string>

#include "base/units.h"

namespace gpurec::analysis {

struct DeviceSummary;

// Something that costs a device a twentieth of its steady state or more, and what to do about it.
// Findings may overlap: the same time can have two causes.
struct Finding {
  std::string id;
  Duration cost{};
  double share = 0;    // Of the device's steady state.
  std::string text;    // The evidence.
  std::string origin;  // Empty if the trace does not say.
  std::string remedy;
  Time start;  // The worst case of it.
  Time end;
  double least_share = 0.05;  // For it to be told. With 0, it is told however little it costs.
  const DeviceSummary* device = nullptr;  // Where it costs the most.
  size_t devices = 1;                     // How many have it.
};

}  // namespace gpurec::analysis
