#pragma once

#include <string>
#include <vector>

namespace gpurec::cuda {

// What our plugin leaves in the host's object for a translation unit that has counters. The runtime
// loads no unit whose kernels are never launched, so this is the only way to find one.
struct Shadow {
  std::string table;  // The name of the variable.
  const void* fatbin;
};

// Those of the program and of every library that it has loaded.
std::vector<Shadow> FindShadows();

}  // namespace gpurec::cuda
