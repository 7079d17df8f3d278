#pragma once

#include <string>
#include <vector>

namespace gpurec::hsa {

// The host's variable that stands for the table of one translation unit. Clang has the unit
// register it with HIP before the runtime starts, and so before we could listen, but it has a
// symbol.
struct Shadow {
  std::string table;  // The name of both.
  const void* address;
  // HIP aborts if it is asked for a variable that the device's code lacks, as when only the host's
  // was built with counters. This is false where that cannot be ruled out.
  bool is_safe;
};

// Those of the program and of every library that it has loaded, read from their files. One whose
// table is known to be missing is left out. May throw std::bad_alloc.
std::vector<Shadow> FindShadows();

}  // namespace gpurec::hsa
